"""Tests and intervals from a fit."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fastml._data import Matrix, read_groups, read_weights
from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Layout
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.inference import Inference
from fastml._engine.linear.losses import Loss
from fastml._engine.linear.passes import Weighting, find_moments
from fastml._engine.linear.robust import TrainingRows, find_unsupported, sandwich_variances
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_choice, check_level
from fastml._scores import explained_share
from fastml.linear.summary import Summary

_ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")
# A solver that stops this many standard errors from the optimum turns 5% into 5.7%.
_MAX_SHORTFALL = 0.25


def _inference(fit: Fit) -> Inference:
    if fit.inference is None:
        raise ParameterError(
            "standard errors and intervals need an unpenalised fit (alpha=0, or C=inf) with "
            "squared or log loss and more rows than coefficients; very wide models keep none, "
            'and nor does one epoch of "sgd"'
        )
    return fit.inference


def choose_errors(fit: Fit, errors: Any, has_data: bool, has_groups: bool) -> str:
    """Check the kind of standard error, or return the default."""
    if errors is None:
        robust = "HC1" if fit.classes is None else "HC0"
        errors = "cluster" if has_groups else robust if has_data else "classical"
    errors = check_choice("errors", errors, _ERRORS)
    if errors != "classical" and not has_data:
        raise ParameterError(f"errors={errors!r} needs the training data: call summary(X, y)")
    if (errors == "cluster") != has_groups:
        raise ParameterError('groups and errors="cluster" go together')
    if errors in ("HC2", "HC3") and fit.classes is not None and len(fit.classes) > 2:
        raise ParameterError(f"errors={errors!r} is not defined for more than two classes")
    return errors


def choose_weight_type(fit: Fit, given: Any, errors: str) -> str | None:
    """Check what the weights are said to be, or return the default."""
    weighting, is_classifier = _inference(fit).weighting, fit.classes is not None
    kinds = ("counts", "sampling") if is_classifier else ("counts", "sampling", "precisions")
    given = check_choice("weight_type", given, (None, *kinds))
    if weighting == Weighting.NONE:
        return None
    if errors != "classical":
        return given or "sampling"
    advice = "call summary(X, y) with the training data and any sample_weight, for robust errors"
    if weighting == Weighting.BY_CLASS:
        raise ParameterError(f"classical errors would take class_weight for counts; {advice}")
    if given == "sampling":
        raise ParameterError(f"classical errors do not hold under sampling weights; {advice}")
    if is_classifier and weighting == Weighting.FRACTIONAL and given is None:
        raise ParameterError(
            f"classical errors take weights for counts, but these are not whole numbers; {advice}, "
            'or say weight_type="counts"'
        )
    return given or ("counts" if is_classifier else "precisions")


def read_training_rows(
    fit: Fit, design: Design, loss: Loss, counts: Any, groups: Any
) -> TrainingRows:
    """Take the derivatives of the loss, refusing rows that are not those trained on."""
    inference, moments = _inference(fit), find_moments(design, covariances=False)
    means, size = design.layout.from_coefficients(fit.means), len(fit.means)
    slack = 1e-7 * np.sqrt(moments.variances[:size]) + 1e-12 * np.abs(means)
    if (
        design.n_rows != inference.n_rows
        or not np.isclose(moments.weight, inference.weight, rtol=1e-9, atol=0)
        or (np.abs(moments.means[:size] - means) > slack).any()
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
        slack = 1e-6 * inference.null_losses[at] + 1e-20 * moments.means[size + 1 + at] ** 2
        if not abs(found - inference.losses[at]) <= slack:
            raise DataError("y must be the targets that the model was trained on")

    def read(rows: np.ndarray | None) -> Any:
        part = design if rows is None else fit.open(design.matrix[rows], design.n_jobs)
        return inference.design_rows(part, fit.means)

    n_rows, counts = inference.n_rows, read_weights(counts, design.length)
    if counts is not None:
        n_rows = round(counts @ (design.weights != 0))
    return TrainingRows(
        read,
        derivatives[:, 0] / moments.weight,
        derivatives[0, 1, :, -1] / moments.weight,
        np.ones(design.length) if counts is None else np.where(counts > 0, counts, 1),
        n_rows,
        None if groups is None else _read_clusters(groups, design.length, design.weights),
    )


def _read_clusters(groups: Any, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """Number the groups that have weight; rows without any join another, and add nothing."""
    codes, n_groups = read_groups(groups, n_rows)
    has_weight = np.bincount(codes, weights, n_groups) > 0
    if has_weight.sum() < 2:
        raise DataError("clustered errors need at least two groups")
    return np.maximum(has_weight.cumsum() - 1, 0)[codes]


def summarise(
    fit: Fit, rows: TrainingRows | None, errors: str, weight_type: str | None, level: Any
) -> Summary:
    """See `LinearModel.summary`. Classical errors need no `rows`."""
    inference, level, encoding, classes = (
        _inference(fit),
        check_level(level),
        fit.encoding,
        fit.classes,
    )
    references = encoding.reference_levels(fit.means, inference.has_intercept)
    terms = np.setdiff1d(
        np.arange(-1 if inference.has_intercept else 0, len(fit.means)), references
    )
    estimates, is_unbounded = fit.thetas()[:, terms], inference.unbounded[:, terms]
    contrasts = own_contrasts = inference.contrasts(fit.means, terms)
    if classes is not None and len(classes) > 2:  # each class against the first
        contrasts = np.vstack([np.kron(contrasts, other) for other in np.eye(len(classes))[1:]])
        estimates, is_unbounded = estimates[1:] - estimates[0], is_unbounded[1:]

    n_rows = round(inference.weight) if weight_type == "counts" else inference.n_rows
    n_rows = n_rows if rows is None else rows.n_observations
    freedom = inference.residual_freedom(n_rows)
    noises = np.array(inference.losses) / freedom if classes is None else np.array([1 / n_rows])
    is_alone = is_thin = np.zeros(len(terms), bool)
    if rows is None:
        noises = noises if classes is None else np.array([1 / inference.weight])
        variances = np.outer(noises, (inference.whiten(contrasts) ** 2).sum(axis=1))
    else:
        variances = sandwich_variances(inference, contrasts, rows, errors)
        freedom = freedom if rows.clusters is None else int(rows.clusters.max())
        # A classifier's lone row is separable, and its variance does not come from residuals alone.
        if classes is None or rows.clusters is not None:
            is_alone, is_thin = find_unsupported(inference, own_contrasts, rows)

    is_collinear = ~inference.is_estimable(contrasts).reshape(-1, len(terms)) & ~is_unbounded
    is_short = np.array(inference.shortfalls) > _MAX_SHORTFALL**2 * noises
    # Residuals of pure rounding would make any estimate of 1e-30 significant.
    is_exact = np.array(inference.losses) <= 1e-26 * np.array(inference.null_losses)
    estimates = np.where(is_collinear | is_unbounded, np.nan, estimates)
    is_blank = np.isnan(estimates) | is_alone
    standard_errors = np.where(is_blank, np.nan, np.sqrt(variances).reshape(estimates.shape))
    trusted_errors = np.where(is_thin | (is_short | is_exact)[:, None], np.nan, standard_errors)

    is_flat = fit.is_flat or fit.is_column or (classes is not None and len(classes) == 2)
    pick: Any = 0 if is_flat else slice(None)
    with np.errstate(all="ignore"):  # odds ratios may overflow
        statistics = estimates / trusted_errors
        if classes is None:
            tails, width = stdtr(freedom, -np.abs(statistics)), stdtrit(freedom, 0.5 + level / 2)
            outputs = [""] if is_flat else [f"target {at}" for at in range(len(estimates))]
            figures = _regression_figures(inference, n_rows, pick)
        else:
            tails, width = ndtr(-np.abs(statistics)), ndtri(0.5 + level / 2)
            outputs = [f"{label} against {classes[0]}" for label in classes[1:]]
            figures = {
                "odds_ratios": np.exp(estimates)[pick],
                "log_likelihood": -inference.losses[0] * inference.weight,
                "pseudo_r_squared": explained_share(inference.losses[0], inference.null_losses[0]),
            }
    names = np.array([*encoding.names, "intercept"], object)
    columns = np.array([*fit.schema.names, "intercept"], object)
    intervals = estimates[..., None] + trusted_errors[..., None] * [-width, width]
    return Summary(
        title="Linear regression" if classes is None else "Logistic regression",
        names=names[terms].tolist(),
        columns=columns[encoding.offsets.searchsorted(terms, "right") - 1].tolist(),
        outputs=outputs,
        estimates=estimates[pick],
        standard_errors=standard_errors[pick],
        statistics=statistics[pick],
        p_values=2 * tails[pick],
        confidence_intervals=intervals[pick],
        level=level,
        errors=errors,
        weight_type=weight_type,
        collinear=names[terms[is_collinear.any(axis=0)]].tolist(),
        unbounded=names[terms[is_unbounded.any(axis=0)]].tolist(),
        unsupported=names[terms[(is_alone | is_thin) & ~np.isnan(estimates).all(axis=0)]].tolist(),
        converged=not (is_short & ~is_exact).any(),
        is_exact=classes is None and bool(is_exact.any()),
        n_rows=inference.n_rows,
        degrees_of_freedom=freedom,
        references=names[references].tolist(),
        **figures,
    )


def _regression_figures(inference: Inference, n_rows: int, pick: Any) -> dict[str, Any]:
    losses, freedom = np.array(inference.losses), inference.residual_freedom(n_rows)
    shares = np.array(list(map(explained_share, inference.losses, inference.null_losses)))
    return {
        "r_squared": shares[pick],
        "adjusted_r_squared": (1 - (1 - shares) * (n_rows - inference.is_centred) / freedom)[pick],
        "residual_standard_error": np.sqrt(losses * inference.weight / freedom)[pick],
        "is_centred": inference.is_centred,
    }


def prediction_bounds(
    fit: Fit, X: Any, matrix: Matrix, level: Any, n_jobs: int | None
) -> np.ndarray:
    """See `LinearRegression.predict_interval`; the result is rows × targets × 2."""
    inference, level, means = _inference(fit), check_level(level), fit.means
    freedom = inference.residual_freedom(inference.n_rows)
    scores, unknown = fit.scores(X, matrix, n_jobs), fit.unknown_levels(X, matrix)
    places = Layout(0, len(means), inference.order).to_coefficients(np.arange(len(means)))
    spreads = np.empty(len(scores))
    for rows, values in inference.design_rows(fit.open(matrix, n_jobs), means):
        for position, gaps in unknown:  # such a row is the average of the levels
            levels = slice(*fit.encoding.offsets[position : position + 2])
            inside = gaps[(gaps >= rows.start) & (gaps < rows.stop)] - rows.start
            values[inside[:, None], places[levels]] += means[levels]
        spreads[rows] = inference.weight + (inference.whiten(values) ** 2).sum(axis=1)
    widths = np.sqrt(np.outer(spreads, inference.losses) / freedom) * stdtrit(
        freedom, 0.5 + level / 2
    )
    return np.stack([scores - widths, scores + widths], axis=-1)
