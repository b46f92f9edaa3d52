"""The version of each stage's algorithm. Nothing else about the code decides what is up to date.

Raise a stage's number when the same inputs would give it another result. DVC, the per-item caches,
the nightly decision and the gate then all redo that stage's work.
"""

STAGE_VERSIONS = {
    "inventory": 1,
    "ais": 2,
    "detect": 2,
    "associate": 2,
    "ingest": 2,
    "validate": 2,
    "match": 2,
    "split": 2,
    "report": 2,
    "train": 2,
    "evaluate": 2,
    "promote": 2,
    "scan": 2,
}
