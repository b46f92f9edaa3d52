import numpy as np
import pytest
from sklearn import metrics

from sarship.scores import calibration_error, confusion, excess_calibration_error, summarise


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    actual = rng.choice(4, 300, p=[0.6, 0.25, 0.1, 0.05])
    predicted = np.where(rng.random(300) < 0.6, actual, rng.integers(5, size=300))
    predicted[predicted == 3] = 0  # one class is never predicted, and another never occurs
    ours = summarise(confusion(actual, predicted, 5), list("abcde"))
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    for average in ("macro", "weighted"):
        theirs = metrics.precision_recall_fscore_support(
            actual, predicted, labels=range(4), average=average, zero_division=0
        )
        assert [ours[f"{average}_{m}"] for m in ("precision", "recall", "f1")] == pytest.approx(
            theirs[:3]
        )
    assert list(ours["per_class"]) == list("abcd")


def test_calibration_error_tells_overconfidence_from_chance():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.4, 1, 60)
    correct = rng.random(60) < confidence
    assert calibration_error(np.full(10, 0.95), np.arange(10) < 6) == pytest.approx(0.35)
    assert excess_calibration_error(confidence, correct) < 0.05
    assert excess_calibration_error(np.full(60, 0.99), correct) > 0.15
