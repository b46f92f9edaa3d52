"""The quick preset on real chips, as a user runs it."""

import re

import pandas as pd
import pytest
from helpers import quick_project, read_in_browser, replace_section, shell
from sklearn.metrics import f1_score

from sarship.settings.file import read_params

pytestmark = pytest.mark.slow


def test_indonesian_chips(real_data, tmp_path):
    project = quick_project(tmp_path, real_data / "chips-indonesia", "chips")
    printed = shell(project.root, "sarship", "run").stdout
    assert all(
        word in printed
        for word in ("dpss", "lfpf", "(sarnet) was promoted", "Champion: sentinel1 version 1")
    )
    shell(project.root, "sarship", "split", "export", "sentinel1", "--out", "split.csv")
    shell(project.root, "sarship", "predict", real_data / "chips-indonesia", "--out", "all.csv")
    split, answers = (pd.read_csv(project.root / name) for name in ("split.csv", "all.csv"))
    unseen = answers.merge(split.query("side == 'test'"), on="chip_id")
    assert len(answers) == 381 and len(unseen) > 60
    assert (
        f1_score(
            unseen["label"],
            unseen["predicted"].fillna("none"),
            labels=unseen["label"].unique(),
            average="macro",
        )
        > 0.55
    )
    quality, review = read_in_browser(project.data_quality, project.review("sentinel1"))
    assert "369 of 381 chips were kept" in quality and "was promoted" in review


def test_opensarship_archives(real_data, tmp_path):
    project = quick_project(tmp_path, real_data / "opensarship", "opensarship")
    sarnet = read_params(project.params).models["sarnet"].model_dump(mode="json")
    replace_section(project, models={"sarnet": sarnet})
    printed = shell(project.root, "sarship", "run").stdout
    assert "258 chips in, 258 kept" in printed
    assert re.search(r"Too few ships to train, left out: .*passenger", printed)
    assert "Too few test ships to judge" in printed
    quality, review = read_in_browser(project.data_quality, project.review("sentinel1"))
    assert "Task opensarship-6" in quality and "size only" in review
