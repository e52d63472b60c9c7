"""The figures that a summary gives of the whole model."""

import math
from typing import Any

import numpy as np

from fastml._engine.linear.families import Family
from fastml._engine.linear.inference import Inference
from fastml._scores import explained_share


def _criteria(log_likelihood: Any, inference: Inference, n_rows: float) -> dict[str, Any]:
    """As in statsmodels, a variance or dispersion does not count among the parameters."""
    count = inference.rank + inference.n_absorbed
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * count - 2 * log_likelihood,
        "bic": math.log(n_rows) * count - 2 * log_likelihood,
    }


def classifier_figures(inference: Inference, n_rows: int) -> dict[str, Any]:
    """Return the figures of a logistic regression on `n_rows` observations."""
    loss = inference.losses[0]
    share = explained_share(loss, inference.null_losses[0])
    return {"pseudo_r_squared": share} | _criteria(-loss * inference.weight, inference, n_rows)


def least_squares_figures(
    inference: Inference, n_rows: int, has_likelihood: bool, variances: np.ndarray | None, pick: Any
) -> dict[str, Any]:
    """`variances` are the targets', if effects were absorbed; `pick` chooses among the targets."""
    losses, freedom = np.array(inference.losses), inference.residual_freedom(n_rows)
    shares = np.array(list(map(explained_share, losses, inference.null_losses)))
    figures, is_centred = {}, inference.is_centred
    if variances is not None:
        figures["within_r_squared"], is_centred = shares[pick], True
        shares = np.array(list(map(explained_share, losses, variances)))
    if has_likelihood:
        likelihoods = -n_rows / 2 * (np.log(2 * np.pi * losses) + 1)
        figures |= _criteria(likelihoods[pick], inference, n_rows)
    return figures | {
        "r_squared": shares[pick],
        "adjusted_r_squared": (1 - (1 - shares) * (n_rows - is_centred) / freedom)[pick],
        "residual_standard_error": np.sqrt(losses * inference.weight / freedom)[pick],
        "is_centred": is_centred,
    }


def family_figures(
    inference: Inference, family: Family, n_rows: int, has_likelihood: bool
) -> dict[str, Any]:
    """Return the figures of a model with a log link."""
    total = family.scale * inference.weight
    deviance, null = (
        2 * total * max(own[0], 0) for own in (inference.losses, inference.null_losses)
    )
    dispersion = total * family.pearson / inference.residual_freedom(n_rows)
    figures = {
        "deviance": deviance,
        "null_deviance": null,
        "dispersion": dispersion,
        "pseudo_r_squared": explained_share(deviance, null),
    }
    if has_likelihood and family.power == 1:
        figures |= _criteria(family.constant - deviance / 2, inference, n_rows)
    elif has_likelihood and family.power == 2 and dispersion > 0:
        shape = 1 / dispersion
        each = shape * (math.log(shape) - 1) - math.lgamma(shape)
        figures |= _criteria(
            family.constant + n_rows * each - shape * deviance / 2, inference, n_rows
        )
    return figures
