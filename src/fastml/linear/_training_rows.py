"""The training data again, for robust and clustered errors."""

from typing import Any

import numpy as np

from fastml._data import learn_schema, read_groups, read_weights
from fastml._dispatch import core
from fastml._engine.linear.absorbing import within_fit, within_rows
from fastml._engine.linear.design import Design
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.losses import Loss
from fastml._engine.linear.passes import find_moments
from fastml._engine.linear.robust import TrainingRows
from fastml._errors import DataError


def read_training_rows(
    fit: Fit, design: Design, loss: Loss, counts: Any, groups: Any
) -> TrainingRows:
    """Take the derivatives of the loss, refusing rows that are not those trained on."""
    clusterings, levels = _read_groups(groups, design.length), None
    if fit.absorbed is not None:
        design, levels, kept = within_rows(fit, design)
        fit = within_fit(fit)
        clusterings = [codes if kept is None else codes[kept] for codes in clusterings]
    inference, moments = fit.inference, find_moments(design, covariances=False)
    assert inference is not None
    means, size = design.layout.from_coefficients(fit.means), len(fit.means)
    slack = 1e-7 * np.sqrt(moments.variances[:size]) + 1e-12 * np.abs(means)
    if (
        design.n_rows != inference.n_rows
        or not np.isclose(moments.weight, inference.weight, rtol=1e-9, atol=0)
        or (levels is None and (np.abs(moments.means[:size] - means) > slack).any())
    ):
        raise DataError("X and sample_weight must be those that the model was trained on")
    if design.n_targets != len(inference.losses):
        raise DataError("y must be the targets that the model was trained on")

    thetas = design.layout.from_thetas(fit.thetas()).reshape(design.n_targets, loss.n_outputs, -1)
    derivatives = np.empty((design.n_targets, 2, design.length, loss.n_outputs))
    for at, theta in enumerate(thetas):
        task = design.for_target(at).task(np.zeros(size + 1))
        total = core.linear_derivatives(task, loss.kernel(), theta.T.ravel(), derivatives[at])
        found = total / moments.weight * (1 if loss.is_likelihood else 2)
        slack = 1e-6 * inference.null_losses[at]
        slack += 1e-12 if loss.is_likelihood else 1e-20 * moments.means[size + 1 + at] ** 2
        if not abs(found - inference.losses[at]) <= slack:
            also = "" if fit.family is None else ", with any offset"
            raise DataError(f"y must be the targets that the model was trained on{also}")

    def read(rows: np.ndarray | None) -> Any:
        part = design if rows is None else fit.open(design.matrix[rows], design.n_jobs)
        return inference.design_rows(part, fit.means)

    n_rows, counts = inference.n_rows, read_weights(counts, design.length)
    if counts is not None:
        n_rows = round(counts @ (design.weights != 0))
    clusterings = [_renumbered(codes, design.weights) for codes in clusterings]
    n_nested = 0
    if levels is not None and clusterings:  # the clusters already pay for effects within them
        n_nested = min(levels.count_nested(clusterings), inference.n_absorbed - 1)
    if len(clusterings) == 2:
        pairs = clusterings[0].astype(np.int64) << 32 | clusterings[1]
        clusterings.append(np.unique(pairs, return_inverse=True)[1].astype(np.int32))
    return TrainingRows(
        read,
        derivatives[:, 0] / moments.weight,
        derivatives[0, 1, :, -1] / moments.weight,
        np.ones(design.length) if counts is None else np.where(counts > 0, counts, 1),
        n_rows,
        clusterings,
        n_nested,
    )


def _read_groups(groups: Any, n_rows: int) -> list[np.ndarray]:
    """Return each row's code in none, one or two columns of groups."""
    if groups is None:
        return []
    shape: tuple[int, ...] = getattr(groups, "shape", ())
    if len(shape) != 2 or shape[1] == 1:
        return [read_groups(groups, n_rows)[0]]
    if tuple(shape) != (n_rows, 2):
        raise DataError(f"groups must be one or two columns of {n_rows} rows, not of shape {shape}")
    codes = learn_schema(groups, [0, 1])[1]
    if np.isnan(codes.sum()):
        raise DataError(f"groups has a missing value in row {np.isnan(codes).any(axis=1).argmax()}")
    return list(codes.T.astype(np.int32))


def _renumbered(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Number the groups that have weight; rows without any join another, and add nothing."""
    has_weight = np.bincount(codes, weights) > 0
    if has_weight.sum() < 2:
        raise DataError("clustered errors need at least two groups")
    return np.maximum(has_weight.cumsum() - 1, 0).astype(np.int32)[codes]
