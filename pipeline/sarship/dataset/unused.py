"""Says which deliveries gave no task a chip, and why. A delivery is what lies in data/<folder>/."""

import pandas as pd

from sarship.files.rasters import SUFFIXES
from sarship.store.record import NO_CHIPS, UNLISTED_IMAGE, UNUSED_TABLE

MAX_NAMED = 10
REMEDIES = {
    "no label": "Give chips a labels.csv or a folder for each class, and scenes their AIS.",
    "not a class of this task": "Add its labels to a task's `classes` in params.yaml.",
    "no task for it": "Add a task for its sensor and source in params.yaml.",
}


def unused_deliveries(
    stored: pd.DataFrame, quarantine: pd.DataFrame, set_aside: list[pd.Series], used: pd.Series
) -> list[str]:
    """`set_aside` has each task's reasons, and all have the index of the `stored` chips."""
    quarantine = quarantine[quarantine["table"] == "chips"].set_index("row")
    reasons = stored["problem"].replace("", "no task for it")
    for each in (*reversed(set_aside), quarantine["reason"]):
        reasons.update(each)
    delivery = stored["file"].str.extract(r"^(data/[^/]+/[^/,]+)", expand=False)
    # Loose images and tables count together, under their folder.
    is_loose = delivery.str.lower().str.endswith((*SUFFIXES, ".csv")) & (
        stored["source"] != "scenes"
    )
    delivery = delivery.mask(is_loose, delivery.str.replace(r"/[^/]*$", "", regex=True))
    is_unused = ~delivery.isin(delivery[used.index[used]].unique())
    notes = []
    for name, own in reasons[is_unused].groupby(delivery):
        counts = own.value_counts()
        first = own.index[own == counts.index[0]][0]
        remedy = quarantine["remedy"].get(
            first, REMEDIES.get(counts.index[0], stored.at[first, "remedy"])
        )
        why = ", ".join(
            f"{reason} ({count:,} chip{'s' * (count != 1)})" for reason, count in counts.items()
        )
        notes.append(
            remedy if NO_CHIPS in counts else f"No task uses {name}: {why}. {remedy}".strip()
        )
    passed_over = stored[~is_unused & stored["problem"].isin([UNLISTED_IMAGE, UNUSED_TABLE])]
    for (_, problem), rows in passed_over.groupby([delivery, "problem"]):
        count = f" {len(rows):,} images have none." if problem == UNLISTED_IMAGE else ""
        notes.append(rows["remedy"].iloc[0] + count)
    more = len(notes) - MAX_NAMED
    return notes if more <= 0 else [*notes[:MAX_NAMED], f"And {more} more such deliveries."]
