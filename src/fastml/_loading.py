"""Save estimators to model files, and load them."""

import os
from typing import Any

import fastml
from fastml._data import Schema
from fastml._errors import ModelFileError
from fastml._estimator import Estimator, parameter_defaults
from fastml._model_file import read_model_file, write_model_file


def _public_class(name: Any) -> type[Estimator] | None:
    """Find an estimator among the public names; a file can name nothing else."""
    if type(name) is not str or name not in fastml.__all__ or not name[0].isupper():
        return None
    return getattr(fastml, name)


def save(estimator: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a trained estimator to `path`."""
    name = type(estimator).__name__
    if _public_class(name) is not type(estimator):
        raise ModelFileError(
            f"{name} is not one of fastml's own estimators, so load could not rebuild it; "
            "use pickle for a subclass"
        )
    contents = {
        "class": name,
        "fastml_version": fastml.__version__,
        "parameters": estimator.get_params(),
        "schema": estimator.schema_.to_state(),
        "state": estimator._fitted_state(),
    }
    if hasattr(estimator, "notes_"):
        contents["notes"] = dict(estimator.notes_)
    write_model_file(path, contents)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        The trained model, which predicts exactly as the saved one did.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or needs a newer release of fastml.
    """
    try:
        return _rebuild(read_model_file(path))
    except ModelFileError as error:
        raise ModelFileError(f"cannot load {os.fsdecode(path)}: {error}") from error.__cause__


def _rebuild(contents: dict[str, Any]) -> Estimator:
    name, parameters = contents.get("class"), contents.get("parameters")
    if type(name) is not str or type(parameters) is not dict:
        raise ModelFileError("the file does not name an estimator and its parameters")
    cls = _public_class(name)
    if cls is None:
        raise ModelFileError(f"{name[:80]!r} is not an estimator; it may need a newer fastml")
    for key in parameters:
        if key not in parameter_defaults(cls):
            raise ModelFileError(f"{name} has no parameter {key!r}; it may need a newer fastml")
    try:
        estimator = cls(**parameters)
        estimator._restore(Schema.from_state(contents["schema"]), contents["state"])
        if "notes" in contents:
            estimator.notes_ = {**contents["notes"]}
    except (ModelFileError, MemoryError):
        raise
    except Exception as error:
        raise ModelFileError(f"the state of its {name} is malformed ({error!r})") from error
    return estimator
