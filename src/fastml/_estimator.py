"""What every estimator shares: parameters, fitted state, scoring, saving and pickling."""

import inspect
import os
from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

import fastml
from fastml import _scikit_learn
from fastml._data import Matrix, Schema, read_targets, read_weights
from fastml._errors import ModelFileError, ParameterError
from fastml._migration import migrate
from fastml._model_file import VERSION, write_model_file
from fastml._scores import accuracy, r_squared

Model = TypeVar("Model", bound="Estimator")


def _find_defaults(cls: type) -> dict[str, Any]:
    """Return the constructor's parameters and their defaults."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _find_cached_names(cls: type) -> frozenset[str]:
    return frozenset(
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if isinstance(member, cached_property)
    )


parameter_defaults: Callable[[type], dict[str, Any]] = cache(_find_defaults)
_cached_names: Callable[[type], frozenset[str]] = cache(_find_cached_names)


class Estimator:
    """The base of every model.

    A subclass stores its parameters unchanged in `__init__`, and defines `train`, which ends in
    one call of `_set_fitted`, and `_fitted_state` and `_restore`, through which files, pickles and
    copies go. A `cached_property` counts as fitted: it is dropped on retraining and not pickled.
    Callers may set `notes_`, a dict of plain values, on a trained model; it is saved with it.
    """

    schema_: Schema
    n_features_in_: int
    feature_names_in_: np.ndarray
    notes_: dict[str, Any]

    _estimator_type: ClassVar[str | None] = None
    _fitted_names: frozenset[str] = frozenset()

    if TYPE_CHECKING:  # subclasses make these attributes or properties, with their own arguments
        _allows_missing: Any
        _multi_output: Any
        train: Any
        fit: Any
        predict: Any
    else:
        _allows_missing = False
        _multi_output = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for base in cls.__mro__:  # `train` may come from a mixin
            if "fit" in vars(base):
                break
            if "train" in vars(base):
                cls.fit = vars(base)["train"]
                break

    @property
    def is_classifier(self) -> bool:
        """Whether the estimator predicts classes, rather than numbers."""
        return self._estimator_type == "classifier"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. `deep` is for scikit-learn, and changes nothing."""
        return {name: getattr(self, name) for name in parameter_defaults(type(self))}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters, and return the estimator. Values are checked when training starts."""
        known = parameter_defaults(type(self))
        for name in parameters:
            if name not in known:
                raise ParameterError(
                    f"Invalid parameter {name!r} for {type(self).__name__}; "
                    f"it has {', '.join(sorted(known))}"
                )
        for name, value in parameters.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = parameter_defaults(type(self))
        changed = [
            f"{name}={value!r}"
            for name, value in sorted(self.get_params().items())
            if repr(value) != repr(defaults.get(name))
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        from fastml._display import estimator_html

        return estimator_html(_shallow_copy(self), parameter_defaults(type(self)))

    def _unfitted_attributes(self) -> dict[str, Any]:
        """Return the parameters, and whatever users or scikit-learn have attached."""
        attributes = vars(self).copy()
        for name in self._fitted_names | _cached_names(type(self)):
            attributes.pop(name, None)
        return attributes

    def _set_fitted(self, schema: Schema, **attributes: Any) -> None:
        """Replace all fitted attributes in one step, which Ctrl-C cannot split."""
        attributes["schema_"] = schema
        attributes["n_features_in_"] = schema.n_features
        if schema.named:
            attributes["feature_names_in_"] = np.array(schema.names, object)
        attributes["_fitted_names"] = frozenset((*attributes, "_fitted_names"))
        kept = self._unfitted_attributes()
        kept.pop("notes_", None)
        self.__dict__ = kept | attributes

    def _check_fitted(self) -> None:
        if not self._fitted_names:
            raise _scikit_learn.not_fitted_error(type(self).__name__)

    def _read(self, X: Any) -> Matrix:
        """Return X as a matrix of the training columns."""
        if not self._fitted_names:
            self._check_fitted()
        return read_rows(self, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a regressor's R², averaged over the outputs, or a classifier's accuracy.

        A row counts as accurate only if its class is right in every output.

        Parameters
        ----------
        X : table
            The features.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true targets or classes.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        predicted = self.predict(X)
        weights = read_weights(sample_weight, len(predicted))
        if self.is_classifier:
            return accuracy(y, predicted, weights)
        return r_squared(read_targets(y, len(predicted)), predicted, weights)

    def _fitted_state(self) -> dict[str, Any]:
        """Return what training learned, apart from the schema, as plain values and arrays."""
        raise NotImplementedError

    def _restore(self, schema: Schema, state: dict[str, Any]) -> None:
        """Check every shape, dtype and index of `state`, then call `_set_fitted`."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained model to a file that `fastml.load` reads.

        Parameters
        ----------
        path : str or path-like
            An existing file is replaced only once the new one is complete.
        """
        contents, cls = snapshot(self).__getstate__(), type(self)
        if public_class(cls.__name__) is not cls:
            raise ModelFileError(
                f"{cls.__name__} is not one of fastml's own estimators, so load could not rebuild "
                "it; use pickle for a subclass"
            )
        contents["parameters"] = {key: contents["parameters"][key] for key in self.get_params()}
        try:  # the checks of loading, so that no file is written that would fail them
            cls.__new__(cls).__setstate__(contents)
        except ModelFileError as error:
            raise ModelFileError(f"cannot save this {cls.__name__}: {error}") from error
        del contents["format"]  # which the file's header holds
        write_model_file(path, contents | {"fastml_version": fastml.__version__})

    def __getstate__(self) -> dict[str, Any]:
        """Return what a model file holds, but with every attached attribute as a parameter."""
        model: Estimator = _shallow_copy(self)
        attributes = model._unfitted_attributes()
        contents = {"format": VERSION, "class": type(self).__name__, "parameters": attributes}
        if not model._fitted_names:
            return contents | {"untrained": True}
        if "notes_" in attributes:
            contents["notes"] = dict(attributes.pop("notes_"))
        return contents | {"schema": model.schema_.to_state(), "state": model._fitted_state()}

    def __setstate__(self, contents: dict[str, Any]) -> None:
        """Fill an empty estimator from a file or pickle of any format, trusting none of it."""
        name = type(self).__name__
        try:
            contents = migrate(contents, name)
            # An earlier release's model lacks the parameters added since.
            vars(self).update(parameter_defaults(type(self)) | contents["parameters"])
            if "untrained" not in contents:
                self._restore(Schema.from_state(contents["schema"]), contents["state"])
            if "notes" in contents:
                self.notes_ = {**contents["notes"]}
        except (ModelFileError, MemoryError):
            raise
        except Exception as error:
            raise ModelFileError(f"the state of its {name} is malformed ({error!r})") from error

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._fitted_names)

    def __sklearn_tags__(self) -> Any:
        tags = _scikit_learn.make_tags(
            self._estimator_type,
            allows_missing=bool(self._allows_missing),
            multi_output=bool(self._multi_output),
        )
        self._adjust_tags(tags)
        return tags

    def _adjust_tags(self, tags: Any) -> None:
        """Change scikit-learn's tags in place."""

    def get_metadata_routing(self) -> Any:
        """Return the metadata that scikit-learn's routers should pass to each method."""
        return _scikit_learn.metadata_request(self, vars(self).get("_metadata_request"))

    def _set_request(self, method: str, aliases: dict[str, Any]) -> Self:
        request = _scikit_learn.with_aliases(self, self.get_metadata_routing(), method, aliases)
        self._metadata_request = request  # the attribute that `clone` carries over
        return self

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's routers for arguments of `fit`, as in `sample_weight=True`."""
        return self._set_request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's routers for arguments of `partial_fit`, where there is one."""
        return self._set_request("partial_fit", aliases)

    def set_predict_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's routers for arguments of `predict`, where it has any."""
        return self._set_request("predict", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's routers for arguments of `score`, as in `sample_weight=True`."""
        return self._set_request("score", aliases)


def _shallow_copy(model: Model) -> Model:
    copy = object.__new__(type(model))
    copy.__dict__ = model.__dict__.copy()
    return copy


def snapshot(model: Model) -> Model:
    """Return a trained model as it is now. Training the original again does not change the result.

    A call that reads a model more than once starts here, since another thread may be training it.
    """
    copy = _shallow_copy(model)
    if not copy.__sklearn_is_fitted__():
        raise _scikit_learn.not_fitted_error(type(model).__name__)
    return copy


def public_class(name: str) -> type[Estimator] | None:
    """Find an estimator among the public names; a file can name nothing else."""
    return getattr(fastml, name) if name in fastml.__all__ and name[0].isupper() else None


def read_rows(model: Estimator, X: Any) -> Matrix:
    """Return X as a matrix of a snapshot's columns."""
    return model.schema_.read(X, type(model).__name__, getattr(model, "n_jobs", 1))


class Classifier(Estimator):
    """An estimator that predicts classes."""

    _estimator_type = "classifier"


class Regressor(Estimator):
    """An estimator that predicts numbers."""

    _estimator_type = "regressor"
