"""Things in a task's chips that are allowed, and that a person should look at."""

import numpy as np
import pandas as pd
import scipy

# Generous bounds in metres, for the built-in classes. Other classes are judged by their spread.
USUAL_LENGTH_M = {
    "fishing": (3, 150),
    "tug": (5, 120),
    "passenger": (5, 370),
    "cargo": (20, 405),
    "general_cargo": (20, 250),
    "bulk_carrier": (40, 365),
    "container_ship": (50, 405),
    "tanker": (15, 385),
    "other": (1, 500),
}
MAX_DEVIATIONS = 5
LEAST_SHARE_GAP = 0.25
CONFOUNDING_ALPHA = 0.01


def ais_completeness(chips: pd.DataFrame) -> pd.DataFrame:
    known = pd.DataFrame(
        {"mmsi": chips["mmsi"].notna(), "size": chips[["length_m", "width_m"]].notna().all(axis=1)}
    )
    return known.groupby(chips["task_class"]).mean()


def conflicting_labels(chips: pd.DataFrame) -> pd.DataFrame:
    """The ships whose chips are in more than one class."""
    named = chips[chips["ships"].str.isdigit()]
    named = named[named.groupby("ship")["task_class"].transform("nunique") > 1]
    rows = [
        (
            ship,
            own["name"].max(),
            ", ".join(f"{c} ({n})" for c, n in own["task_class"].value_counts().items()),
        )
        for ship, own in named.groupby("ship")
    ]
    return pd.DataFrame(rows, columns=["mmsi", "name", "classes"])


def implausible_sizes(chips: pd.DataFrame) -> pd.DataFrame:
    odd = pd.Series(False, index=chips.index)
    for name, lengths in chips.dropna(subset="length_m").groupby("task_class")["length_m"]:
        logs = np.log(lengths)
        reach = MAX_DEVIATIONS * max(1.4826 * (logs - logs.median()).abs().median(), 0.15)
        bounds = USUAL_LENGTH_M.get(name, np.exp(logs.median() + np.array([-reach, reach])))
        odd[lengths.index] = ~lengths.between(*bounds)
    return chips[odd]


def confounded_classes(chips: pd.DataFrame) -> list[str]:
    """Classes that a model could tell by where their chips came from."""
    pairs = [
        (name, column, value)
        for column in ("source", "product", "polarisations")
        if chips[column].nunique() > 1
        for value in chips[column].unique()
        for name in chips["task_class"].unique()
    ]
    found: dict[tuple[str, str], str] = {}
    for name, column, value in sorted(pairs):
        inside, has = chips["task_class"] == name, chips[column] == value
        share, rest = has[inside].mean(), has[~inside].mean()
        if share - rest >= LEAST_SHARE_GAP:
            p = scipy.stats.fisher_exact(pd.crosstab(inside, has).to_numpy()).pvalue
            if p <= CONFOUNDING_ALPHA / len(pairs):
                found[name, column] = (
                    f"{share:.0%} of {name} chips have {column} {value or 'unknown'}, "
                    f"against {rest:.0%} of the others."
                )
    return list(found.values())
