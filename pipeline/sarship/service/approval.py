"""A held challenger, put to a person in Airflow's UI."""

from typing import Any

from sarship.layout import Project
from sarship.promotion import decisions, listing
from sarship.promotion.todays_score import update_todays_score
from sarship.registry.tracking import connect, registry_lock
from sarship.service.webhook import notify_of_promotions


def questions(project: Project) -> list[dict[str, Any]]:
    with registry_lock(project), connect(project) as registry:
        return [
            {
                "name": name,
                "version": version,
                "card": listing.find_version(registry, name, version).description,
            }
            for name in registry.names()
            for version in decisions.waiting(registry, name)
        ]


def held_versions(project: Project, name: str) -> list[int]:
    with connect(project) as registry:
        return decisions.waiting(registry, name)


def answer(project: Project, name: str, version: int, approved: bool, by: str) -> str:
    with registry_lock(project), connect(project, writing=True) as registry:
        if version not in decisions.waiting(registry, name):
            return "It was settled elsewhere, or the champion has changed since. Nothing was done."
        if approved:
            decisions.approve(registry, name, version, "In Airflow.", False, by)
            update_todays_score(registry, project, name)
        else:
            decisions.reject(registry, name, version, "In Airflow.", by)
        listing.refresh_review(registry, project, name)
    notify_of_promotions(project)
    return f"{name} version {version} is {'the champion' if approved else 'rejected'}."
