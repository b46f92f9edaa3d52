"""DVC's experiments as a short table: what differs between them, best first."""

import pandas as pd

from sarship.evaluation.results import VALIDATION_SCORE
from sarship.layout import Project
from sarship.pipeline.runner import dvc_repo
from sarship.registry.training_runs import flat
from sarship_models.errors import SarshipError


def experiments_table(project: Project, all_commits: bool) -> pd.DataFrame:
    """Ranked by the mean of the validation scores that differ."""
    rows = []
    with dvc_repo(project) as repo:
        for commit in repo.experiments.show(all_commits=all_commits, hide_workspace=True):
            own = [each.revs[0] for each in commit.experiments or []]
            for state in filter(lambda each: each.data, [commit, *own] if own else []):
                row = {"experiment": state.name or state.rev[:7]}
                for file in (*state.data.metrics.values(), *state.data.params.values()):
                    row |= flat(file.get("data") or {})
                rows.append(row)
    if not rows:
        raise SarshipError(
            "This commit has no experiments. Run `dvc exp run --set-param KEY=VALUE`, "
            "or add --all-commits."
        )
    table = pd.DataFrame(rows).set_index("experiment")
    scores, settings = (
        table.filter(like=VALIDATION_SCORE),
        table.filter(regex=f"^(?!.*{VALIDATION_SCORE})"),
    )
    varying = scores.loc[:, scores.nunique() > 1]
    scores = scores if varying.columns.empty else varying
    differing = settings.loc[:, settings.map(repr).nunique() > 1].map(str)
    order = scores.mean(axis=1).to_numpy(float)
    return (
        pd.concat([scores, differing], axis=1).iloc[(-order).argsort(kind="stable")].reset_index()
    )
