"""Load estimators from model files."""

import os
from typing import Any

from fastml._errors import ModelFileError
from fastml._estimator import Estimator, parameter_defaults, public_class
from fastml._model_file import read_model_file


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
    cls = public_class(name)
    if cls is None:
        raise ModelFileError(f"{name[:80]!r} is not an estimator; it may need a newer fastml")
    for key in parameters:
        if key not in parameter_defaults(cls):
            raise ModelFileError(f"{name} has no parameter {key!r}; it may need a newer fastml")
    model = cls.__new__(cls)
    contents.pop("untrained", None)  # only a pickle may be
    model.__setstate__(contents)
    return model
