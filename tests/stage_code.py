"""Records the code that each stage imports, once someone has decided on the stage's version.

    python tests/stage_code.py                       after raising versions in sarship/versions.py
    python tests/stage_code.py --same-results STAGE...   for changed stages that keep their version

Comments, docstrings and formatting do not count as changes.
"""

import argparse
import ast
import hashlib
import json
import sys
from pathlib import Path

import grimp

from sarship.quality import checks
from sarship.sources import discovery
from sarship.versions import STAGE_VERSIONS
from sarship_models.networks.options import FAMILIES

ROOT = Path(__file__).parents[1]
RECORD = Path(__file__).with_name("stage_code.json")
# What these modules import by name, or read from beside them.
BY_NAME = {
    "sarship.quality.checks": [f"sarship.quality.{name}" for name in checks.MODULES],
    "sarship.sources.discovery": [f"sarship.sources.{name}" for name in discovery.MODULES],
    "sarship_models.networks.options": [
        f"sarship_models.networks.{name.partition(':')[0]}" for name in FAMILIES.values()
    ],
}
READS = {
    "sarship.reports.page": "[st]*/*.*",
    "sarship.quality.data_docs": "data_docs.html",
    "sarship.detection.detector": "*.safetensors",
}


def source_file(module):
    path = ROOT / ("models" if module.startswith("sarship_models") else "pipeline")
    path /= module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def syntax(node):
    """The same for every version of Python, which `ast.dump` is not."""
    if isinstance(node, list):
        return [syntax(each) for each in node if not is_docstring(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: syntax(v) for name, v in ast.iter_fields(node) if v is not None and v != []}
    return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def code_digests():
    """For each stage, a digest of its command and of every module that it reaches."""
    graph = grimp.build_graph("sarship", "sarship_models", cache_dir=None)
    for importer, names in BY_NAME.items():
        for name in set(names) - {importer}:
            graph.add_import(importer=importer, imported=name)
    modules = {}
    for module in graph.modules - {"sarship.versions"}:
        file = source_file(module)
        read = sorted(file.parent.glob(READS[module])) if module in READS else []
        code = syntax(ast.parse(file.read_text()))
        modules[module] = digest([code, *(each.read_bytes().hex() for each in read)])
    stages = {}
    for command in ast.parse(source_file("sarship.cli.stage").read_text()).body:
        if getattr(command, "name", None) in STAGE_VERSIONS:
            reached = {n.module for n in ast.walk(command) if isinstance(n, ast.ImportFrom)}
            reached.add("sarship.settings.file")
            reached |= {each for name in reached for each in graph.find_upstream_modules(name)}
            own = {name: modules[name] for name in reached if name in modules}
            stages[command.name] = digest([syntax(command), own])
    return stages


def today():
    digests = code_digests()
    return {name: {"version": v, "code": digests[name]} for name, v in STAGE_VERSIONS.items()}


def undecided(now):
    """The stages whose code differs from the record, under the recorded version."""
    recorded = json.loads(RECORD.read_text())
    return [
        name
        for name, own in now.items()
        if name in recorded
        and own != recorded[name]
        and own["version"] <= recorded[name]["version"]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same-results", nargs="+", default=[], choices=list(STAGE_VERSIONS))
    decided, now = parser.parse_args().same_results, today()
    if left := [name for name in undecided(now) if name not in decided]:
        sys.exit(
            f"The code of these stages has changed: {' '.join(left)}\nRaise the version of each "
            "whose results may differ, and name the others after --same-results."
        )
    RECORD.write_text(json.dumps(now, indent=2) + "\n")
