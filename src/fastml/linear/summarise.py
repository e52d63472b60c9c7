"""Build the summary of a trained model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._data import read_groups
from fastml._errors import DataError, ParameterError
from fastml._parameters import check_choice, check_level
from fastml.linear.inference import Inference, sandwich_variances
from fastml.linear.summary import Summary

if TYPE_CHECKING:
    from fastml.linear.model import LinearModel

_ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")


def residual_freedom(inference: Inference) -> int:
    """Return the rows left over after fitting the parameters, of which there must be some."""
    if inference.n_rows <= inference.rank:
        raise DataError(
            f"{inference.n_rows} rows leave nothing to estimate the noise from, after fitting "
            f"{inference.rank} parameters"
        )
    return inference.n_rows - inference.rank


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


def _contrasts(inference: Inference, means: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return each term as a combination of the solvers' parameters; -1 is the intercept."""
    order = np.arange(len(means)) if inference.order is None else inference.order
    contrasts = (terms[:, None] == np.append(order, -1)).astype(float)
    contrasts[terms < 0, :-1] = -means[order]
    return contrasts


def summarise(
    model: "LinearModel",
    X: Any,
    y: Any,
    sample_weight: Any,
    errors: Any,
    groups: Any,
    level: Any,
) -> Summary:
    """See `LinearModel.summary`."""
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    inference, level = model._require_inference(), check_level(level)
    classes = getattr(model, "classes_", None)
    errors = _choose_errors(errors, X is not None, groups is not None, classes is not None)
    freedom, means, names = residual_freedom(inference), model.design_means_, model.coef_names_
    references = model.encoding_.reference_levels(means, inference.has_intercept)
    terms = np.setdiff1d(np.arange(-1 if inference.has_intercept else 0, len(means)), references)
    estimates = model._thetas()[:, terms]
    contrasts = _contrasts(inference, means, terms)
    is_multinomial = classes is not None and len(classes) > 2
    if is_multinomial:
        if errors in ("HC2", "HC3"):
            raise ParameterError(f"errors={errors!r} is not defined for more than two classes")
        others = np.eye(len(estimates))[1:]
        contrasts = np.vstack([np.kron(contrasts, other) for other in others])
        estimates = estimates[1:] - estimates[0]

    losses, null_losses = np.array(inference.losses), np.array(inference.null_losses)
    if errors == "classical":
        noise = losses / freedom if classes is None else np.array([1 / inference.weight])
        variances = np.outer(noise, (inference.whiten(contrasts) ** 2).sum(axis=1))
    else:
        design, slopes, curvatures = model._derivatives(X, y, sample_weight)
        clusters = None if groups is None else _read_clusters(groups, design.length, design.weights)
        variances = np.array(
            [
                sandwich_variances(
                    inference,
                    contrasts,
                    inference.design_rows(design, means),
                    part,
                    curvatures if errors in ("HC2", "HC3") else None,
                    errors,
                    clusters,
                )
                for part in ([slopes] if is_multinomial else slopes.T[:, :, None])
            ]
        )
        if clusters is not None:
            freedom = clusters[1] - 1
    is_estimable = inference.is_estimable(contrasts)
    standard_errors = np.sqrt(np.where(is_estimable, variances, np.nan)).reshape(estimates.shape)
    is_collinear = ~is_estimable.reshape(-1, len(terms)).all(axis=0)

    is_flat = not is_multinomial and (classes is not None or model.coef_.ndim == 1)
    pick: Any = 0 if is_flat else slice(None)
    figures: dict[str, Any]
    with np.errstate(all="ignore"):  # a perfect fit has errors of zero
        statistics, unexplained = estimates / standard_errors, losses / null_losses
        if classes is None:
            tails, width = stdtr(freedom, -np.abs(statistics)), stdtrit(freedom, 0.5 + level / 2)
            rows_left = inference.n_rows - inference.rank
            inflation = (inference.n_rows - inference.has_intercept) / rows_left
            outputs = [""] if is_flat else [f"target {at}" for at in range(len(estimates))]
            figures = {
                "r_squared": (1 - unexplained)[pick],
                "adjusted_r_squared": (1 - unexplained * inflation)[pick],
                "residual_standard_error": np.sqrt(losses * inference.weight / rows_left)[pick],
            }
        else:
            tails, width = ndtr(-np.abs(statistics)), ndtri(0.5 + level / 2)
            outputs = [f"{label} against {classes[0]}" for label in classes[1:]]
            figures = {
                "odds_ratios": np.exp(estimates)[pick],
                "log_likelihood": float(-losses[0] * inference.weight),
                "pseudo_r_squared": float(1 - unexplained[0]),
            }
    term_names = ["intercept" if term < 0 else names[term] for term in terms]
    intervals = estimates[..., None] + standard_errors[..., None] * [-width, width]
    return Summary(
        title="Linear regression" if classes is None else "Logistic regression",
        names=term_names,
        outputs=outputs,
        estimates=estimates[pick],
        standard_errors=standard_errors[pick],
        statistics=statistics[pick],
        p_values=2 * tails[pick],
        confidence_intervals=intervals[pick],
        level=level,
        errors=errors,
        collinear=[term_names[at] for at in np.flatnonzero(is_collinear)],
        n_rows=inference.n_rows,
        degrees_of_freedom=freedom,
        references=[names[at] for at in references],
        **figures,
    )


def _read_clusters(groups: Any, n_rows: int, weights: np.ndarray | None) -> tuple[np.ndarray, int]:
    """Number the groups that have weight; rows without any join the first, and add nothing."""
    codes, n_groups = read_groups(groups, n_rows)
    has_weight = np.bincount(codes, weights, n_groups) > 0
    if has_weight.sum() < 2:
        raise DataError("clustered errors need at least two groups")
    return np.maximum(has_weight.cumsum() - 1, 0)[codes], int(has_weight.sum())
