"""Tests and intervals from a fit."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fastml._data import Matrix
from fastml._engine.linear.absorbing import within_fit
from fastml._engine.linear.encoding import Layout
from fastml._engine.linear.fit import Fit
from fastml._engine.linear.inference import Inference
from fastml._engine.linear.passes import Weighting
from fastml._engine.linear.robust import TrainingRows, find_unsupported, sandwich_covariances
from fastml._errors import ParameterError
from fastml._parameters import check_choice, check_level
from fastml.linear._figures import classifier_figures, family_figures, least_squares_figures
from fastml.linear.summary import Summary

_ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")
FROM_THE_MODEL = ("classical", "scaled")  # the kinds that need no data
# A solver that stops this many standard errors from the optimum turns 5% into 5.7%.
_MAX_SHORTFALL = 0.25


def inference_of(fit: Fit) -> Inference:
    """Return what inference needs, or say why the fit has none."""
    if fit.absorbed is not None:
        return fit.absorbed.inference
    if fit.inference is None:
        raise ParameterError(
            "standard errors and intervals need an unpenalised fit (alpha=0, or C=inf) with "
            "more rows than coefficients; Huber's loss and very wide models keep none, "
            'and nor does one epoch of "sgd"'
        )
    return fit.inference


def choose_errors(fit: Fit, errors: Any, has_data: bool, has_groups: bool) -> str:
    """Check the kind of standard error, or return the default."""
    if errors is None:
        robust = "HC1" if fit.classes is None and fit.family is None else "HC0"
        plain = "classical" if fit.family is None else "scaled"
        errors = "cluster" if has_groups else robust if has_data else plain
    errors = check_choice("errors", errors, _ERRORS + ("scaled",) * (fit.family is not None))
    if errors not in FROM_THE_MODEL and not has_data:
        raise ParameterError(f"errors={errors!r} needs the training data: call summary(X, y)")
    if (errors == "cluster") != has_groups:
        raise ParameterError('groups and errors="cluster" go together')
    if errors in ("HC2", "HC3") and fit.classes is not None and len(fit.classes) > 2:
        raise ParameterError(f"errors={errors!r} is not defined for more than two classes")
    if errors in ("HC2", "HC3") and fit.absorbed is not None:
        raise ParameterError(f'errors={errors!r} is not offered with absorb; use "HC1" or groups')
    return errors


def choose_weight_type(fit: Fit, given: Any, errors: str) -> str | None:
    """Check what the weights are said to be, or return the default."""
    weighting, is_classifier = inference_of(fit).weighting, fit.classes is not None
    kinds = ("counts", "sampling") if is_classifier else ("counts", "sampling", "precisions")
    given = check_choice("weight_type", given, (None, *kinds))
    if weighting == Weighting.NONE:
        return None
    if given == "counts" and fit.absorbed is not None:
        raise ParameterError('weight_type="counts" is not offered with absorb')
    if errors not in FROM_THE_MODEL:
        return given or "sampling"
    advice = "call summary(X, y) with the training data and any sample_weight, for robust errors"
    if weighting == Weighting.BY_CLASS:
        raise ParameterError(f"classical errors would take class_weight for counts; {advice}")
    if given == "sampling":
        raise ParameterError(f"{errors} errors do not hold under sampling weights; {advice}")
    if is_classifier and weighting == Weighting.FRACTIONAL and given is None:
        raise ParameterError(
            f"classical errors take weights for counts, but these are not whole numbers; {advice}, "
            'or say weight_type="counts"'
        )
    return given or ("counts" if is_classifier else "precisions")


def _name_terms(
    fit: Fit, has_intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Return the terms to show (-1 is the intercept), their names and columns, and references."""
    encoding, absorbed = fit.encoding, fit.absorbed
    positions = [
        at for at in range(fit.schema.n_features) if not absorbed or at not in absorbed.positions
    ]
    starts, columns = encoding.offsets.tolist(), fit.schema.names
    labels = {-1: ("intercept", "intercept")} if has_intercept else {}
    for at in positions:
        labels |= {
            term: (name, columns[at]) for term, name in enumerate(encoding.names_in(at), starts[at])
        }
    references = encoding.reference_levels(fit.means, has_intercept or absorbed is not None)
    left_out = [labels.pop(term)[0] for term in references if term in labels]
    names, owners = np.array(list(labels.values()), object).reshape(-1, 2).T
    return (
        np.arange(len(labels)) if absorbed else np.array(list(labels), int),
        names,
        owners,
        left_out,
    )


def _noises(fit: Fit, errors: str, n_rows: int) -> np.ndarray:
    """Return, for each target, what the inverse of the mean Hessian is multiplied by."""
    inference, family = inference_of(fit), fit.family
    freedom = inference.residual_freedom(n_rows)
    if fit.classes is not None:
        return np.array([1 / (inference.weight if errors == "classical" else n_rows)])
    if family is None:
        return np.array(inference.losses) / freedom
    if errors == "classical" and family.power == 1:
        return np.array([1 / (family.scale * inference.weight)])
    return np.array([family.pearson / freedom])


def summarise(
    fit: Fit, rows: TrainingRows | None, errors: str, weight_type: str | None, level: Any
) -> Summary:
    """See `LinearModel.summary`. Classical and scaled errors need no `rows`."""
    inference, level = inference_of(fit), check_level(level)
    classes, family, absorbed = fit.classes, fit.family, fit.absorbed
    terms, names, columns, references = _name_terms(fit, inference.has_intercept)
    absorbed_names = [fit.schema.names[at] for at in sorted(absorbed.positions)] if absorbed else []
    fit = within_fit(fit) if absorbed else fit
    estimates, is_unbounded = fit.thetas()[:, terms], inference.unbounded[:, terms]
    contrasts = own_contrasts = inference.contrasts(fit.means, terms)
    if classes is not None and len(classes) > 2:  # each class against the first
        contrasts = np.vstack([np.kron(contrasts, other) for other in np.eye(len(classes))[1:]])
        estimates, is_unbounded = estimates[1:] - estimates[0], is_unbounded[1:]

    n_rows = round(inference.weight) if weight_type == "counts" else inference.n_rows
    n_rows = n_rows if rows is None else rows.n_observations
    freedom, noises = inference.residual_freedom(n_rows), _noises(fit, errors, n_rows)
    is_alone = is_thin = np.zeros(len(terms), bool)
    if rows is None:
        whitened = inference.whiten(contrasts)
        covariances = noises[:, None, None] * (whitened @ whitened.T)
    else:
        covariances = sandwich_covariances(inference, contrasts, rows, errors)
        freedom = rows.n_clusters - 1 if rows.clusterings else freedom
        # A classifier's lone row is separable, and its variance does not come from residuals alone.
        ways: list[Any] = rows.clusterings[:2]
        for clusters in ways or [None] * (classes is None):
            alone, thin = find_unsupported(inference, own_contrasts, rows, clusters)
            is_alone, is_thin = is_alone | alone, is_thin | thin
    variances = covariances.diagonal(axis1=1, axis2=2).reshape(estimates.shape)
    is_alone = is_alone | (variances < 0).any(axis=0)  # as two ways of few clusters may give

    is_collinear = ~inference.is_estimable(contrasts).reshape(-1, len(terms)) & ~is_unbounded
    is_short = np.array(inference.shortfalls) > _MAX_SHORTFALL**2 * noises
    # Residuals of pure rounding would make any estimate of 1e-30 significant.
    is_exact = np.array(inference.losses) <= 1e-26 * np.array(inference.null_losses)
    if family is not None:
        is_exact = noises < 1e-20
    elif absorbed:
        is_exact = np.array(inference.losses) <= 1e-18 * absorbed.variances
    estimates = np.where(is_collinear | is_unbounded, np.nan, estimates)
    is_blank = np.isnan(estimates) | is_alone
    standard_errors = np.sqrt(np.where(is_blank, np.nan, variances))
    trusted_errors = np.where(is_thin | (is_short | is_exact)[:, None], np.nan, standard_errors)
    is_blank = is_blank.reshape(len(covariances), -1)
    covariances[is_blank[:, None] | is_blank[:, :, None]] = np.nan

    is_flat = fit.is_flat or fit.is_column or (classes is not None and len(classes) == 2)
    pick: Any = 0 if is_flat else slice(None)
    is_t = errors == "scaled" or (classes is None and family is None)
    has_likelihood = weight_type in (None, "counts")
    outputs = [""] if is_flat else [f"target {at}" for at in range(len(estimates))]
    with np.errstate(all="ignore"):  # ratios may overflow
        statistics = estimates / trusted_errors
        if is_t:
            tails, width = stdtr(freedom, -np.abs(statistics)), stdtrit(freedom, 0.5 + level / 2)
        else:
            tails, width = ndtr(-np.abs(statistics)), ndtri(0.5 + level / 2)
        if classes is not None:
            outputs = [f"{label} against {classes[0]}" for label in classes[1:]]
            title, figures = "Logistic", classifier_figures(inference, n_rows)
            figures["odds_ratios"] = np.exp(estimates)[pick]
        elif family is not None:
            title, figures = family.name, family_figures(inference, family, n_rows, has_likelihood)
            figures["mean_ratios"] = np.exp(estimates)[pick]
        else:
            title, spreads = "Linear", absorbed.variances if absorbed else None
            figures = least_squares_figures(inference, n_rows, has_likelihood, spreads, pick)
    intervals = estimates[..., None] + trusted_errors[..., None] * [-width, width]
    return Summary(
        title=f"{title} regression",
        names=names.tolist(),
        columns=columns.tolist(),
        outputs=outputs,
        estimates=estimates[pick],
        standard_errors=standard_errors[pick],
        statistics=statistics[pick],
        statistic="t" if is_t else "z",
        p_values=2 * tails[pick],
        confidence_intervals=intervals[pick],
        covariance=covariances[pick if classes is None else 0],
        level=level,
        errors=errors,
        weight_type=weight_type,
        collinear=names[is_collinear.any(axis=0)].tolist(),
        unbounded=names[is_unbounded.any(axis=0)].tolist(),
        unsupported=names[(is_alone | is_thin) & ~np.isnan(estimates).all(axis=0)].tolist(),
        converged=not (is_short & ~is_exact).any(),
        is_exact=classes is None and bool(is_exact.any()),
        n_rows=inference.n_rows,
        degrees_of_freedom=freedom,
        references=references,
        absorbed=absorbed_names,
        n_singletons=absorbed.n_singletons if absorbed else 0,
        **figures,
    )


def prediction_bounds(
    fit: Fit, X: Any, matrix: Matrix, level: Any, of_mean: bool, n_jobs: int | None
) -> np.ndarray:
    """See `LinearRegression.predict_interval`; the result is rows × targets × 2."""
    if fit.absorbed is not None:
        raise ParameterError("predict_interval needs the errors of all effects, which absorb omits")
    inference, level, means = inference_of(fit.completed()), check_level(level), fit.means
    freedom = inference.residual_freedom(inference.n_rows)
    scores, unknown = fit.scores(X, matrix, n_jobs), fit.unknown_levels(X, matrix)
    places = Layout(0, len(means), inference.order).to_coefficients(np.arange(len(means)))
    spreads = np.empty(len(scores))
    for rows, values in inference.design_rows(fit.open(matrix, n_jobs), means):
        for position, gaps in unknown:  # such a row is the average of the levels
            levels = slice(*fit.encoding.offsets[position : position + 2])
            inside = gaps[(gaps >= rows.start) & (gaps < rows.stop)] - rows.start
            values[inside[:, None], places[levels]] += means[levels]
        spreads[rows] = (inference.whiten(values) ** 2).sum(axis=1)
    spreads += 0 if of_mean else inference.weight
    widths = np.sqrt(np.outer(spreads, inference.losses) / freedom) * stdtrit(
        freedom, 0.5 + level / 2
    )
    return np.stack([scores - widths, scores + widths], axis=-1)
