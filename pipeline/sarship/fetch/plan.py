"""What a project lacks of its area's scenes and AIS."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from sarship.fetch.ais import AROUND_PASS, AisJob, Extract
from sarship.fetch.ais_sources import AisSource, ais_source
from sarship.fetch.area import FORMS, Area, read_area
from sarship.fetch.catalogues import PROVIDERS, Catalogue
from sarship.fetch.products import ARCHIVE, Offer, offer_of, without_repeats
from sarship.fetch.scene import MARGIN_M, SceneJob
from sarship.fetch.structures import OVERPASS, StructuresJob
from sarship.hashing import short_hash
from sarship.layout import Project
from sarship.scenes.fetched import Reference, fetched_scenes, version_of
from sarship.scenes.search_key import scan_settings, search_key
from sarship.settings.schema import Fetch, Params, Scan
from sarship_models.errors import SarshipError

log = logging.getLogger(__name__)
Job = SceneJob | AisJob | StructuresJob
TILE_M = 10_240
MAX_NAMED = 3


@dataclass(frozen=True)
class Plan:
    """All that is needed to carry out its jobs, on any machine."""

    fetch: Fetch
    scan: Scan
    area: str  # as WKT
    scenes: list[SceneJob]
    ais: list[AisJob]
    structures: list[StructuresJob] = field(default_factory=list)

    @property
    def jobs(self) -> list[Job]:
        return [*self.scenes, *self.ais, *self.structures]

    def only(self, jobs: Iterable[Job]) -> "Plan":
        names = {job.name for job in jobs}
        return replace(
            self,
            scenes=[job for job in self.scenes if job.name in names],
            ais=[job for job in self.ais if job.name in names],
            structures=[job for job in self.structures if job.name in names],
        )


def ais_folder(project: Project) -> Path:
    return project.data / "ais/fetched"


def plan_fetch(project: Project, params: Params, first: date | None, last: date | None) -> Plan:
    """The scenes of these days, and the AIS of those and of every scene that still waits for it."""
    if params.fetch.area is None:
        raise SarshipError(f"params.yaml has no `fetch.area`. {FORMS}")
    last = last or datetime.now(UTC).date()
    first = first or last - timedelta(days=params.fetch.recent_days)
    if first > last:
        raise SarshipError(f"The first day, {first}, is after the last, {last}.")
    area, catalogue = read_area(params.fetch.area, project.root), Catalogue.of(params.fetch)
    source, held = ais_source(params.fetch.ais, area), fetched_scenes(project)
    catalogue.access()
    offers = _offers(catalogue, area, first, last)
    search = search_key(scan := scan_settings(params.scan, project))
    current = [
        each.product for each in held.values() if (each.area, each.search) == (area.key, search)
    ]
    # A product that is searched again goes before others of its pass, or both would be in use.
    versions = {each.product.name: version_of(name) for name, each in held.items()}
    again = without_repeats((each for each in offers if each.product.name in versions), current)
    new = without_repeats(offers, [*current, *(each.product for each in again)])
    read = area.outline.widened(sum(MARGIN_M) / 2 + TILE_M / 2).shape
    scenes = [
        SceneJob(
            name=f"{name}~{versions[name] + 1}"
            if (name := offer.product.name) in versions
            else name,
            reference=Reference(
                catalogue=catalogue.name,
                collection=catalogue.collection,
                product=offer.product,
                area=area.key,
                outline=area.outline.wkt,
                search=search,
            ),
            share=1
            if ARCHIVE in offer.product.assets
            else (offer.footprint.shape & read).area / offer.footprint.shape.area,
        )
        for offer in (*again, *new)
    ]
    log.info(
        "%s has %s products of the %s from %s to %s. To fetch: %s.",
        *(catalogue.name, f"{len(offers):,}", area.describe(), first, last, f"{len(scenes):,}"),
    )
    if not source and params.fetch.ais:
        log.warning(
            "No free AIS is known for this area, and scenes get their labels from AIS. "
            "Set `fetch.ais`, run `sarship record`, or put AIS files in data/ais/."
        )
    references = {e.product.name: e for e in (*held.values(), *(job.reference for job in scenes))}
    ais = _ais_jobs(project, source, references.values()) if source else []
    return Plan(params.fetch, scan, area.wkt, scenes, ais, _structures(project, params.fetch, area))


def _structures(project: Project, settings: Fetch, area: Area) -> list[StructuresJob]:
    server, name = settings.structures, f"openstreetmap-{area.key[:6]}"
    if server == "auto":
        server = OVERPASS if settings.catalogue in PROVIDERS else None
    if server and not server.startswith(("http://", "https://")):
        raise SarshipError(
            f"params.yaml: `fetch.structures` is {server!r}. Give auto, null or a URL."
        )
    is_held = (project.fetched_structures / f"{name}.csv").exists()
    return [StructuresJob(name, server)] if server and not is_held else []


def _offers(catalogue: Catalogue, area: Area, first: date, last: date) -> list[Offer]:
    offers, problems = [], []
    for item in catalogue.search(area, first, last):
        try:
            offers.append(offer_of(item))
        except SarshipError as error:
            problems.append(str(error))
        except (LookupError, ValueError, TypeError):
            problems.append(f"{item['id']} is not a valid STAC item.")
    message = f"{len(problems):,} items cannot be used. {' '.join(problems[:MAX_NAMED])}"
    if problems and not offers:
        raise SarshipError(f"{message} Check `fetch.collection`.")
    if problems:
        log.warning("%s", message)
    return [offer for offer in offers if (offer.footprint.shape & area.shape).area]


def _ais_jobs(project: Project, source: AisSource, scenes: Iterable[Reference]) -> list[AisJob]:
    passes, days = defaultdict(list), defaultdict(list)
    for each in scenes:
        passes[each.product.take, each.area, each.outline].append(each.product)
    for (take, area, outline), products in passes.items():
        start = min(each.start for each in products) - AROUND_PASS
        stop = max(each.stop for each in products) + AROUND_PASS
        for day in {start.date(), stop.date()}:
            file = f"{source.name}-{day}-{take}-{area[:6]}.parquet"
            if not (ais_folder(project) / file).exists():
                days[day].append(Extract(file, start, stop, outline))
    return [
        AisJob(
            f"ais-{day}-{short_hash(sorted(each.file for each in extracts))[:8]}",
            day,
            source.addresses(day),
            extracts,
        )
        for day, extracts in sorted(days.items())
        # Today's file may still be growing.
        if day < datetime.now(UTC).date()
    ]
