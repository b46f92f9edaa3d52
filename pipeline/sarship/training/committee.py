"""Fits what sarnet has besides its network."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.settings.schema import Model
from sarship.training.sizes import MIN_VISIBLE_SIZE_SHARE, fit_fleet, known_size_shares
from sarship_models.chip import has_size
from sarship_models.committee import Committee, Linear, Scale, Trust
from sarship_models.forest import Forest
from sarship_models.shape import measure

# The leaves are capped so that a model stays small on any amount of data.
TREES = {"min_samples_leaf": 3, "max_leaf_nodes": 300, "max_features": 0.2, "n_jobs": -1}
INVERSE_PENALTY = 0.02
MIN_LENGTHS = 20
# Until validation says otherwise. A size tells much of what the image would, so it halves that.
USUAL_TRUST = Trust(np.array([1 / 6, 1 / 6, 1 / 6, 1]), np.array([1 / 3, 1 / 3, 1 / 3, 0]))
TRUST_SPREAD = 0.15


def fit_committee(
    chips: pd.DataFrame,
    images: np.ndarray,
    network: np.ndarray,
    classes: list[str],
    settings: Model,
) -> tuple[Committee, np.ndarray]:
    """The committee, and its logits on the validation side, whose `network` logits are given."""
    is_train = (chips["side"] == "train").to_numpy()
    committee = _members(chips[is_train], images[is_train], classes, settings)
    held_out = chips[~is_train]
    labels, sizes = class_numbers(held_out, classes), sizes_m(held_out)
    inputs, known = (measure(images[~is_train]), network, sizes), has_size(sizes)
    votes = committee.votes(*inputs)
    without_size = _trust(votes, labels, USUAL_TRUST.without_size)
    with_size = without_size
    if committee.fleet:
        with_size = _trust(votes[known], labels[known], USUAL_TRUST.with_size)
    committee = replace(committee, trust=Trust(with_size, without_size))
    return committee, committee.logits(*inputs)


def _members(
    train: pd.DataFrame, images: np.ndarray, classes: list[str], settings: Model
) -> Committee:
    rows, measures = _with_lone_polarisations(images, settings)
    columns = pd.DataFrame(measures, dtype=float)
    # What no training chip shows, or all show alike, gets no say.
    spread = columns.std(ddof=0)
    scale = Scale(
        columns.mean().fillna(0).to_numpy(), spread.where(spread > 1e-6, np.inf).to_numpy()
    )
    scaled, labels = scale(measures), class_numbers(train, classes)[rows]
    weights = (train["weight"] * train["odds"]).to_numpy()[rows] if settings.balanced else None

    linear = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000).fit(scaled, labels, weights)
    # With two classes, scikit-learn gives the second's logit alone.
    first = len(classes) - len(linear.intercept_)
    trees = ExtraTreesClassifier(200, random_state=settings.seed, **TREES)
    sizes, log_length = sizes_m(train)[rows], None
    if (known := has_size(sizes)).sum() >= MIN_LENGTHS:
        regressor = ExtraTreesRegressor(100, random_state=settings.seed, **TREES)
        log_length = Forest.of(regressor.fit(scaled[known], np.log(sizes[known, 0])))
    return Committee(
        scale,
        Linear(np.pad(linear.coef_, ((first, 0), (0, 0))), np.pad(linear.intercept_, (first, 0))),
        Forest.of(trees.fit(scaled, labels, weights)),
        USUAL_TRUST,
        fit_fleet(train, classes)
        if known_size_shares(train).min() >= MIN_VISIBLE_SIZE_SHARE
        else None,
        log_length,
    )


def _with_lone_polarisations(images: np.ndarray, settings: Model) -> tuple[np.ndarray, np.ndarray]:
    """Every chip's measures, then some again from one polarisation; and the chip of each row."""
    rng = np.random.default_rng(settings.seed)
    has_both = ~np.isnan(images[:, :, 0, 0]).any(axis=1)
    rows, measures = [np.arange(len(images))], [measure(images)]
    for channel in range(2):
        chosen = np.flatnonzero(has_both & (rng.random(len(images)) < settings.hide_polarisation))
        if len(chosen):
            lone = images[chosen]
            lone[:, channel] = np.nan
            rows.append(chosen)
            measures.append(measure(lone))
    return np.concatenate(rows), np.concatenate(measures)


def _trust(votes: np.ndarray, labels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    def surprise(weights: np.ndarray) -> float:
        logs = log_softmax(votes @ weights, axis=1)[np.arange(len(labels)), labels]
        return float(np.square((weights - usual) / TRUST_SPREAD).sum() / 2 - logs.sum())

    bounds = [(0, None if weight else 0) for weight in usual]
    return minimize(surprise, usual, bounds=bounds).x.round(3)
