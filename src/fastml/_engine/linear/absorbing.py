"""Least squares with fixed effects, by the Frisch-Waugh-Lovell theorem.

The other columns and the targets are replaced by what the effects leave of them, the *within*
rows, and `solve` fits those. The result is an ordinary `Fit`, with a coefficient for every level.
"""

from dataclasses import replace

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.factor import dependencies, factor_matrix
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.inference import Absorbed
from fastml._engine.linear.levels import Levels
from fastml._engine.linear.losses import SquaredLoss
from fastml._engine.linear.passes import find_moments, measure
from fastml._engine.linear.problem import Penalty, Settings
from fastml._engine.linear.solving import solve
from fastml._errors import DataError
from fastml._scores import explained_share

# A column that keeps less than this share of its variance holds only the error of its effects.
_ABSORBED_SHARE = 1e-14


def solve_absorbing(
    design: Design, positions: list[int], penalty: Penalty, settings: Settings
) -> Fit:
    """Fit squared loss, with an unpenalised effect for each level of the columns at `positions`."""
    filled, moments = measure(design, settings.impute, covariances=False)
    assert isinstance(filled, Design)
    encoding, size = design.encoding, design.layout.n_columns
    means, target_means = (
        design.layout.to_coefficients(moments.means[:size]),
        moments.means[size + 1 :],
    )
    widths = np.diff(encoding.offsets)
    positions = sorted(positions, key=lambda position: -widths[position])
    is_term = ~np.isin(np.arange(len(widths)), positions).repeat(widths)
    if penalty.is_zero:
        is_term[encoding.reference_levels(means, True)] = False
    if not len(terms := np.flatnonzero(is_term)):
        raise DataError("absorb leaves no column to estimate; use categorical_features instead")

    levels = _read_levels(design, positions)
    values = _read_values(filled, terms, means, target_means)
    effects = levels.fit(values)
    levels.subtract(effects, values)
    # Singletons tell nothing, but still count in the mean loss that a penalty stands beside.
    rows = levels.informative_rows() if penalty.is_zero else None
    if rows is not None and not len(rows):
        raise DataError(
            "the absorbed columns fit every row exactly, so nothing is left to estimate"
        )
    within = _open_within(values, len(terms), design, rows)
    variances = design.layout.to_coefficients(moments.variances[:size])[terms]
    _mend_dependent_columns(within, variances)
    if penalty.factors is not None:
        penalty = penalty._replace(factors=penalty.factors[terms])
    plain = replace(settings, fit_intercept=False, impute=False)
    fit = solve(within, SquaredLoss(), penalty, None, plain)

    slopes, coefficients = fit.coefficients, np.zeros((design.n_targets, size))
    coefficients[:, terms] = slopes
    combination = np.hstack([-slopes, np.eye(len(slopes))])
    level_effects = np.einsum("tj,lj->tl", combination, effects)
    for position, start in zip(positions, levels.starts, strict=False):
        own = slice(*encoding.offsets[position : position + 2])
        part = level_effects[:, start : start + widths[position]]
        coefficients[:, own] = part - (part * means[own]).sum(axis=1, keepdims=True)
    encoding.average_weightless_levels(coefficients, means)
    intercepts = target_means - (slopes * means[terms]).sum(axis=1)
    if not settings.fit_intercept:
        coefficients[:, slice(*encoding.offsets[positions[0] :][:2])] += intercepts[:, None]
        intercepts = np.zeros(len(intercepts))

    squares = np.einsum("tj,ij->ti", combination, values) ** 2
    losses, spreads = np.average(squares, 1, design.weights), moments.variances[size + 1 :]
    score = float(np.mean(list(map(explained_share, losses, spreads))))
    absorbed = None
    if (inference := fit.inference) is not None:
        kept = levels.take(rows)
        if rows is not None:
            assert design.targets is not None
            targets = design.targets.take(rows, axis=0)
            targets -= np.average(targets, 0, kept.weights)
            spreads = np.average(targets**2, 0, kept.weights)
        inference = inference._replace(n_absorbed=kept.rank(), weighting=design.weighting())
        n_singletons = design.n_rows - within.n_rows
        absorbed = Absorbed(positions, terms, inference, n_singletons, spreads, effects)
    return Fit(
        encoding,
        coefficients,
        intercepts,
        means,
        settings.impute,
        fit.n_iter,
        fit.history,
        None,
        score,
        absorbed=absorbed,
    )


def within_fit(fit: Fit) -> Fit:
    """Return the part of a fit that inference is about."""
    assert fit.absorbed is not None
    terms = fit.absorbed.terms
    return fit._replace(
        encoding=Encoding(Schema(len(terms))),
        coefficients=fit.coefficients[:, terms],
        intercepts=np.zeros(len(fit.intercepts)),
        means=np.zeros(len(terms)),
        imputes=False,
        inference=fit.absorbed.inference,
        absorbed=None,
    )


def within_rows(fit: Fit, design: Design) -> tuple[Design, Levels, np.ndarray | None]:
    """Return the training rows as `within_fit` saw them, their levels, and which rows those are."""
    absorbed = fit.absorbed
    assert absorbed is not None and design.targets is not None
    levels = _read_levels(design, absorbed.positions)
    values = _read_values(
        design, absorbed.terms, fit.means, np.average(design.targets, 0, design.weights)
    )
    effects = absorbed.effects
    if effects is None or effects.shape[1] != values.shape[1]:
        effects = levels.fit(values)
    levels.subtract(effects, values)
    if not np.isfinite(values.sum()):
        design.raise_fault()
    rows = levels.informative_rows()
    within = _open_within(values, len(absorbed.terms), design, rows)
    return within, levels.take(rows), rows


def _read_levels(design: Design, positions: list[int]) -> Levels:
    encoding = design.encoding
    starts = np.append(0, np.diff(encoding.offsets)[positions].cumsum())
    codes = np.empty((len(positions), design.length), np.int32)
    for at, position in enumerate(positions):
        column = design.matrix[:, position]
        if position in encoding.gap_columns:
            column = np.nan_to_num(column, nan=encoding.schema.level_counts[position])
        elif np.isnan(column.sum()):
            raise DataError("X must be the rows that the model was trained on")
        codes[at] = column
        codes[at] += int(starts[at])
    return Levels(codes, starts, design.weights)


def _read_values(
    design: Design, terms: np.ndarray, means: np.ndarray, target_means: np.ndarray
) -> np.ndarray:
    """Return these coefficients' columns and then the targets, centred, as rows × columns."""
    assert design.targets is not None
    own = design.select(np.flatnonzero(np.isin(design.layout.coefficient_indices(), terms)))
    order, width = own.layout.coefficient_indices(), len(terms)
    values = np.empty((design.length, width + design.n_targets))
    core.linear_dense_rows(own.task(np.append(means[order], 0)), values)
    if not np.array_equal(order, terms):
        values[:, :width] = values[:, order.argsort()]
    np.subtract(design.targets, target_means, out=values[:, width:])
    return values


def _open_within(values: np.ndarray, width: int, design: Design, rows: np.ndarray | None) -> Design:
    encoding, layout = Encoding(Schema(width)), Layout(0, width)
    weights = design.weights
    if rows is not None:
        values, weights = values.take(rows, axis=0), None if weights is None else weights[rows]
    return Design(values[:, :width], encoding, layout, values[:, width:], weights, design.n_jobs)


def _mend_dependent_columns(within: Design, variances: np.ndarray) -> None:
    """Make exact the dependencies that hold but for the error of the effects, in place."""
    width, products = len(variances), find_moments(within, covariances=True).covariances
    assert products is not None
    factor, n_skipped = factor_matrix(
        products[:width, :width] - np.diag(_ABSORBED_SHARE * variances)
    )
    if n_skipped:
        dependent, multiples = dependencies(factor)
        multiples[
            multiples**2 * products.diagonal()[:width]
            < _ABSORBED_SHARE * variances[dependent, None]
        ] = 0
        within.matrix[:, factor.diagonal() == 0] = 0
        within.matrix[:, dependent] = np.einsum("ij,kj->ik", within.matrix, multiples)
