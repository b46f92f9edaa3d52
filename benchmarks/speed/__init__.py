"""What every timing shares."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# DVC finds sarship on the PATH.
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# A process of its own, since a forked child starts with its parent's peak memory.
MEASURE = (
    "import resource, subprocess, sys, time; started = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Row:
    work: str
    rival: str = ""
    theirs: float | None = None  # seconds
    ours: float | None = None
    target: str = ""
    memory_gb: float | None = None

    def __str__(self):
        ours = _time(self.ours) + (f", {self.memory_gb:.1f} GB" if self.memory_gb else "")
        ratio = f"{self.theirs / self.ours:.2f}" if self.theirs and self.ours else ""
        cells = (
            self.work,
            self.rival,
            _time(self.theirs),
            ours or "not measured",
            ratio,
            self.target,
        )
        return f"| {' | '.join(cells)} |"


def _time(seconds):
    return "" if not seconds else f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.1f} s"


def python(*arguments, folder):
    """A whole process's seconds, and the peak memory in GB of it or of its largest child."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=ENV)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 2**20


def sarship(*arguments, folder):
    return python("-m", "sarship", *arguments, folder=folder)


def median_seconds(work, at_least_s=2.0):
    """After a call to warm up, of as many as fill the time, and three at least."""
    work()
    seconds = []
    while len(seconds) < 3 or sum(seconds) < at_least_s:
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[len(seconds) // 2]
