"""Build the summary of a trained model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._data import read_groups, read_weights
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_choice, check_level
from fastml.linear.inference import Inference
from fastml.linear.passes import Weighting
from fastml.linear.robust import TrainingRows, measure_support, sandwich_variances
from fastml.linear.summary import Summary

if TYPE_CHECKING:
    from fastml.linear.model import LinearModel

_ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")
# On fewer rows or clusters, a robust test at 5% rejects a true hypothesis over 15% of the time.
# Small tables are asked for fewer, since the degrees of freedom of their tests allow for it.
_FEWEST_ROWS, _FEWEST_CLUSTERS = 4.9, 2.5
# A solver that stops this many standard errors from the optimum turns 5% into 5.7%.
_MAX_SHORTFALL = 0.25


def _choose_errors(errors: Any, has_data: bool, has_groups: bool, is_classifier: bool) -> str:
    if errors is None:
        robust = "HC0" if is_classifier else "HC1"
        errors = "cluster" if has_groups else robust if has_data else "classical"
    errors = check_choice("errors", errors, _ERRORS)
    if errors != "classical" and not has_data:
        raise ParameterError(f"errors={errors!r} needs the training data: call summary(X, y)")
    if (errors == "cluster") != has_groups:
        raise ParameterError('groups and errors="cluster" go together')
    return errors


def _choose_weight_type(
    given: Any, weighting: Weighting, errors: str, is_classifier: bool
) -> str | None:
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


def _contrasts(inference: Inference, means: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return each term as a combination of the solvers' parameters; -1 is the intercept."""
    order = np.arange(len(means)) if inference.order is None else inference.order
    contrasts = (terms[:, None] == np.append(order, -1)).astype(float)
    contrasts[terms < 0, :-1] = -means[order]
    return contrasts


def _read_training_rows(
    model: "LinearModel", X: Any, y: Any, sample_weight: Any, groups: Any, are_counts: bool
) -> tuple[TrainingRows, int]:
    """Return the rows, and the number of observations that they stand for."""
    inference, means = model._require_inference(), model.design_means_
    design, slopes, curvatures = model._derivatives(X, y, sample_weight)
    counts, n_rows = np.ones(design.length), inference.n_rows
    if are_counts and (given := read_weights(sample_weight, design.length)) is not None:
        counts, n_rows = np.where(given > 0, given, 1), round(given @ (design.weights != 0))

    def read(rows: np.ndarray | None) -> Any:
        part = design if rows is None else model._open_rows(design.matrix[rows])
        return inference.design_rows(part, means)

    clusters = None if groups is None else _read_clusters(groups, design.length, design.weights)
    return TrainingRows(read, slopes, curvatures, counts, clusters), n_rows


def summarise(
    model: "LinearModel",
    X: Any,
    y: Any,
    sample_weight: Any,
    errors: Any,
    groups: Any,
    weight_type: Any,
    level: Any,
) -> Summary:
    """See `LinearModel.summary`."""
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    inference, level = model._require_inference(), check_level(level)
    classes = getattr(model, "classes_", None)
    errors = _choose_errors(errors, X is not None, groups is not None, classes is not None)
    weight_type = _choose_weight_type(weight_type, inference.weighting, errors, classes is not None)
    encoding, means, names = model.encoding_, model.design_means_, model.coef_names_
    references = encoding.reference_levels(means, inference.has_intercept)
    terms = np.setdiff1d(np.arange(-1 if inference.has_intercept else 0, len(means)), references)
    estimates, is_unbounded = model._thetas()[:, terms], inference.unbounded[:, terms]
    contrasts = own_contrasts = _contrasts(inference, means, terms)
    is_multinomial = classes is not None and len(classes) > 2
    if is_multinomial:
        if errors in ("HC2", "HC3"):
            raise ParameterError(f"errors={errors!r} is not defined for more than two classes")
        others = np.eye(len(estimates))[1:]
        contrasts = np.vstack([np.kron(contrasts, other) for other in others])
        estimates, is_unbounded = estimates[1:] - estimates[0], is_unbounded[1:]

    rows, n_rows = None, round(inference.weight) if weight_type == "counts" else inference.n_rows
    if errors != "classical":
        are_counts = weight_type == "counts"
        rows, n_rows = _read_training_rows(model, X, y, sample_weight, groups, are_counts)
    freedom = rows_left = inference.residual_freedom(n_rows)
    losses, null_losses = np.array(inference.losses), np.array(inference.null_losses)
    noises = losses / rows_left if classes is None else np.array([1 / n_rows])
    is_alone = is_thin = np.zeros(len(terms), bool)
    if rows is None:
        noises = noises if classes is None else np.array([1 / inference.weight])
        variances = np.outer(noises, (inference.whiten(contrasts) ** 2).sum(axis=1))
    else:
        parts = [rows.slopes] if is_multinomial else rows.slopes.T[:, :, None]
        variances = np.array(
            [
                sandwich_variances(inference, contrasts, rows._replace(slopes=part), errors)
                for part in parts
            ]
        )
        variances *= n_rows / rows_left if errors == "HC1" else 1
        fewest = min(_FEWEST_ROWS, n_rows / 20)
        if rows.clusters is not None:
            freedom = int(rows.clusters.max())
            variances *= (freedom + 1) / freedom * (n_rows - 1) / rows_left
            fewest = min(_FEWEST_CLUSTERS, freedom / 5)
        # A classifier's lone row is separable, and its variance does not come from residuals alone.
        if classes is None or rows.clusters is not None:
            last = inference.of_last_output(len(means) + 1)
            is_alone, support = measure_support(last, own_contrasts, rows)
            is_thin = support < fewest

    is_collinear = ~inference.is_estimable(contrasts).reshape(-1, len(terms)) & ~is_unbounded
    is_short = np.array(inference.shortfalls) > _MAX_SHORTFALL**2 * noises
    estimates = np.where(is_collinear | is_unbounded, np.nan, estimates)
    is_blank = np.isnan(estimates) | is_alone
    standard_errors = np.where(is_blank, np.nan, np.sqrt(variances).reshape(estimates.shape))
    trusted_errors = np.where(is_thin | is_short[:, None], np.nan, standard_errors)

    is_flat = not is_multinomial and (classes is not None or model.coef_.ndim == 1)
    pick: Any = 0 if is_flat else slice(None)
    figures: dict[str, Any]
    with np.errstate(all="ignore"):  # a perfect fit has errors of zero
        statistics, unexplained = estimates / trusted_errors, losses / null_losses
        if classes is None:
            tails, width = stdtr(freedom, -np.abs(statistics)), stdtrit(freedom, 0.5 + level / 2)
            inflation = (n_rows - inference.is_centred) / rows_left
            outputs = [""] if is_flat else [f"target {at}" for at in range(len(estimates))]
            figures = {
                "r_squared": (1 - unexplained)[pick],
                "adjusted_r_squared": (1 - unexplained * inflation)[pick],
                "residual_standard_error": np.sqrt(losses * inference.weight / rows_left)[pick],
                "is_centred": inference.is_centred,
            }
        else:
            tails, width = ndtr(-np.abs(statistics)), ndtri(0.5 + level / 2)
            outputs = [f"{label} against {classes[0]}" for label in classes[1:]]
            figures = {
                "odds_ratios": np.exp(estimates)[pick],
                "log_likelihood": float(-losses[0] * inference.weight),
                "pseudo_r_squared": float(1 - unexplained[0]),
            }
    term_names = np.array([*names, "intercept"], object)[terms]
    columns = np.array([*encoding.schema.names, "intercept"], object)
    intervals = estimates[..., None] + trusted_errors[..., None] * [-width, width]
    return Summary(
        title="Linear regression" if classes is None else "Logistic regression",
        names=term_names.tolist(),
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
        collinear=term_names[is_collinear.any(axis=0)].tolist(),
        unbounded=term_names[is_unbounded.any(axis=0)].tolist(),
        unsupported=term_names[(is_alone | is_thin) & ~np.isnan(estimates).all(axis=0)].tolist(),
        converged=not is_short.any(),
        n_rows=inference.n_rows,
        degrees_of_freedom=freedom,
        references=[names[at] for at in references],
        **figures,
    )


def _read_clusters(groups: Any, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """Number the groups that have weight; rows without any join another, and add nothing."""
    codes, n_groups = read_groups(groups, n_rows)
    has_weight = np.bincount(codes, weights, n_groups) > 0
    if has_weight.sum() < 2:
        raise DataError("clustered errors need at least two groups")
    return np.maximum(has_weight.cumsum() - 1, 0)[codes]
