"""Times sarship beside each rival, in one run: make bench

Each row is printed as it is measured, as Markdown. Name groups to run only those. Data is
simulated, and network weights are random. Scenes need SARSHIP_REAL_DATA, for their annotation.
"""

import argparse
import tempfile
from pathlib import Path

from speed import commands, networks

GROUPS = {
    "training": networks.training,
    "epoch": commands.epoch,
    "prediction": networks.prediction,
    "predict": commands.predict,
    "ingest": commands.ingest,
    "new-data": commands.new_data,
    "ais": commands.ais,
    "scan": commands.scan,
    "start": commands.start,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", choices=[[], *GROUPS], metavar=" ".join(GROUPS))
parser.add_argument("--small", action="store_true", help="Leave out the large inputs.")
arguments = parser.parse_args()
print("| work | rival | theirs | ours | ratio | target |\n|---|---|---|---|---|---|")
for name in arguments.groups or GROUPS:
    with tempfile.TemporaryDirectory(prefix="sarship-") as scratch:
        for row in GROUPS[name](Path(scratch), not arguments.small):
            print(row, flush=True)
