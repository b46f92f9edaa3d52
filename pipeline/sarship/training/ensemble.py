"""Fits what sarnet has besides its network."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from sarship.dataset.columns import class_numbers, sizes_m
from sarship.hashing import draw
from sarship.settings.schema import Model
from sarship.training.sizes import MIN_VISIBLE_SIZE_SHARE, fit_size_classifier, known_size_shares
from sarship_models.chip import has_size
from sarship_models.ensemble import Ensemble, Linear, Scale, StackingWeights
from sarship_models.forest import Forest
from sarship_models.shape import measure

# The leaves are capped so that a model stays small on any amount of data.
TREES = {"min_samples_leaf": 3, "max_leaf_nodes": 300, "max_features": 0.2, "n_jobs": -1}
L2_PENALTY = 50
MIN_LENGTHS = 20
# Weights until the data says otherwise, and how far they are expected to stray.
EACH_IMAGE_VOTE, IMAGE_VOTE_SPREAD = 1 / 3, 0.15
IMAGE_OR_SIZE, IMAGE_OR_SIZE_SPREAD = 0.7, 0.4
# With fewer sized validation chips, training chips help to weigh the image against the size.
ENOUGH_SIZED_CHIPS = 300
FOLDS = 5


def fit_ensemble(
    chips: pd.DataFrame,
    images: np.ndarray,
    network: np.ndarray,
    classes: list[str],
    settings: Model,
) -> tuple[Ensemble, np.ndarray]:
    """The ensemble, and its logits on the validation split, whose `network` logits are given."""
    is_train = (chips["split"] == "train").to_numpy()
    train, held_out = chips[is_train], chips[~is_train]
    rows, measures = _with_lone_polarisations(images[is_train], settings)
    ensemble = fit_members(
        train.iloc[rows], measures, classes, settings.balanced, settings.seed, 200
    )
    ensemble = replace(ensemble, log_length=_length(train.iloc[rows], ensemble.scale(measures)))
    labels, sizes = class_numbers(held_out, classes), sizes_m(held_out)
    inputs, known = (measure(images[~is_train]), network, sizes), has_size(sizes)
    votes = validation_votes = ensemble.votes(*inputs)
    by_image = fit_weights(votes[..., :3], labels, EACH_IMAGE_VOTE, IMAGE_VOTE_SPREAD)
    image, size = 1.0, 0.0
    if known_size_shares(train).min() < MIN_VISIBLE_SIZE_SHARE:
        ensemble = replace(ensemble, size_classifier=None)
    else:
        cases = [(votes[known], labels[known])]
        if known.sum() < ENOUGH_SIZED_CHIPS:
            cases += _out_of_fold(train, measures[: len(train)], classes, settings)
        votes, labels = map(np.concatenate, zip(*cases, strict=True))
        both = np.dstack([votes[..., :3] @ by_image, votes[..., 3]])
        image, size = fit_weights(both, labels, IMAGE_OR_SIZE, IMAGE_OR_SIZE_SPREAD)
    stacking_weights = StackingWeights(np.append(image * by_image, size), np.append(by_image, 0))
    ensemble = replace(ensemble, stacking_weights=stacking_weights)
    return ensemble, ensemble.logits(validation_votes)


def fit_members(
    chips: pd.DataFrame,
    measures: np.ndarray,
    classes: list[str],
    balanced: bool,
    seed: int,
    trees: int,
) -> Ensemble:
    columns = pd.DataFrame(measures, dtype=float)
    # What no training chip shows, or all show alike, gets no say.
    spread = columns.std(ddof=0).where(lambda each: each > 1e-6, np.inf)
    scale = Scale(columns.mean().fillna(0).to_numpy(), spread.to_numpy())
    scaled, labels = scale(measures), class_numbers(chips, classes)
    weights = (chips["weight"] * chips["sampling_weight"]).to_numpy() if balanced else None

    linear = LogisticRegression(alpha=L2_PENALTY, max_iter=1000).fit(scaled, labels, weights)
    # With two classes, scikit-learn gives the second's logit alone.
    first = len(classes) - len(linear.intercept_)
    forest = ExtraTreesClassifier(trees, random_state=seed, **TREES)
    return Ensemble(
        scale,
        Linear(np.pad(linear.coef_, ((first, 0), (0, 0))), np.pad(linear.intercept_, (first, 0))),
        Forest.of(forest.fit(scaled, labels, weights)),
        StackingWeights(np.zeros(4), np.zeros(4)),
        fit_size_classifier(chips, classes),
    )


def _length(chips: pd.DataFrame, scaled: np.ndarray) -> Forest | None:
    if (known := has_size(sizes := sizes_m(chips))).sum() < MIN_LENGTHS:
        return None
    regressor = ExtraTreesRegressor(100, random_state=0, **TREES)
    return Forest.of(regressor.fit(scaled[known], np.log(sizes[known, 0])))


def _out_of_fold(
    train: pd.DataFrame, measures: np.ndarray, classes: list[str], settings: Model
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sized training chips' votes and labels, from members that never saw their ships."""
    folds = np.array([int(FOLDS * draw("fold", ship)) for ship in train["ship"]])
    sizes, labels, cases = sizes_m(train), class_numbers(train, classes), []
    for fold in range(FOLDS):
        others, asked = folds != fold, (folds == fold) & has_size(sizes)
        if asked.any() and len(set(labels[others])) == len(classes):
            members = fit_members(
                train[others], measures[others], classes, settings.balanced, settings.seed, 50
            )
            votes = members.votes(
                measures[asked], np.zeros((asked.sum(), len(classes))), sizes[asked]
            )
            # The network has seen them all, so the other two stand in for it.
            votes[..., 0] = votes[..., 1:3].mean(axis=2)
            cases.append((votes, labels[asked]))
    return cases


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


def fit_weights(votes: np.ndarray, labels: np.ndarray, usual: float, spread: float) -> np.ndarray:
    def nll(weights: np.ndarray) -> float:
        logs = log_softmax(votes @ weights, axis=1)[np.arange(len(labels)), labels]
        return float(np.square((weights - usual) / spread).sum() / 2 - logs.sum())

    start = np.full(votes.shape[2], usual)
    return minimize(nll, start, bounds=[(0, None)] * len(start)).x.round(3)
