"""What scikit-learn asks of an estimator. It is imported only in answer to its own calls."""

import inspect
import sys
import warnings
from typing import Any

_ROUTED_METHODS = ("fit", "partial_fit", "predict", "predict_proba", "decision_function", "score")


class NotFittedError(ValueError, AttributeError):
    """The estimator has not been trained."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached its tolerance."""


class DataConversionWarning(UserWarning):
    """The data was read in another shape than it came in."""


def _preferred(own: Any) -> Any:
    """Return scikit-learn's class of the same name if it is loaded, so that its users catch it."""
    return getattr(sys.modules.get("sklearn.exceptions"), own.__name__, own)


def not_fitted_error(owner: str) -> Exception:
    """Return the error for using an estimator before training it."""
    return _preferred(NotFittedError)(
        f"This {owner} is not fitted yet; call train (or fit) with data first"
    )


def _warn(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's code that called into fastml."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastml."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, _preferred(category), stacklevel=level)


def warn_convergence(message: str) -> None:
    """Warn that a solver stopped early."""
    _warn(message, ConvergenceWarning)


def warn_column_vector() -> None:
    """Warn that a one-column y was flattened."""
    _warn(
        "A column-vector y was passed when a 1d array was expected; pass y.ravel() instead",
        DataConversionWarning,
    )


def make_tags(estimator_type: str | None, *, allows_missing: bool, multi_output: bool) -> Any:
    """Return the tags that tell scikit-learn what an estimator accepts."""
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

    is_classifier = estimator_type == "classifier"
    return Tags(
        estimator_type=estimator_type,
        target_tags=TargetTags(required=True, multi_output=multi_output),
        classifier_tags=ClassifierTags(multi_label=multi_output) if is_classifier else None,
        regressor_tags=RegressorTags() if estimator_type == "regressor" else None,
        input_tags=InputTags(sparse=True, allow_nan=allows_missing),
    )


def metadata_request(estimator: Any, earlier: Any) -> Any:
    """Return a copy of the estimator's requests.

    At first every extra argument is undecided, except `groups`. That is declined, since a caller
    who passes it to a search means it for the splitter.
    """
    from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

    if earlier is not None:
        return get_routing_for_object(earlier)
    request = MetadataRequest(owner=type(estimator).__name__)
    for method in _ROUTED_METHODS:
        for name in _metadata_names(estimator, method):
            getattr(request, method).add_request(
                param=name, alias=False if name == "groups" else None
            )
    return request


def _metadata_names(estimator: Any, method: str) -> list[str]:
    if not hasattr(estimator, method):
        return []
    return [
        name
        for name, parameter in inspect.signature(getattr(estimator, method)).parameters.items()
        if name not in ("X", "y")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def with_aliases(estimator: Any, request: Any, method: str, aliases: dict[str, Any]) -> Any:
    """Add to `request` which metadata a router should pass to `method`, and return it."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import UNCHANGED

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)"
        )
    accepted = _metadata_names(estimator, method)
    for name, alias in aliases.items():
        if name not in accepted:
            raise TypeError(f"{method} takes the metadata {accepted}, not {name!r}")
        if alias is not UNCHANGED:
            getattr(request, method).add_request(param=name, alias=alias)
    return request
