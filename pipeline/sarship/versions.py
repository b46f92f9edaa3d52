"""The version of each stage's algorithm. Nothing else about the code decides what is up to date.

Raise a stage's number when the same inputs would give it another result. DVC, the per-item caches,
the nightly decision and the gate then all redo that stage's work.
"""

STAGE_VERSIONS = {
    "inventory": 2,
    "ais": 3,
    "detect": 5,
    "associate": 5,
    "ingest": 4,
    "validate": 4,
    "match": 4,
    "split": 3,
    "report": 3,
    "train": 5,
    "evaluate": 3,
    "promote": 3,
    "scan": 6,
}
