"""Predict lazily, one partition at a time."""

from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import make_meta

from fastml._data import Schema
from fastml._errors import DataError, ParameterError
from fastml._estimator import Estimator, snapshot
from fastml._parameters import check_choice
from fastml.dask._blocks import whole_rows

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
_ZEROS = {"datetime": np.zeros(1, "datetime64[s]"), "duration": np.zeros(1, "timedelta64[s]")}


def predict(model: Estimator, X: Any, method: str = "predict") -> Any:
    """Return lazy predictions, with the partitions of X. Any Dask scheduler can compute them.

    Parameters
    ----------
    model : estimator
        A trained model. Training it again later does not change these predictions.
    X : Dask array or Dask data frame
        An array gives an array. A frame gives a series with its index, or a frame if there are
        several values for each row; probabilities have the classes as column names.
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function"}
        The model's method to call.
    """
    if not isinstance(model, Estimator):
        raise ParameterError(f"predict takes a fastml model, not {type(model).__name__}")
    check_choice("method", method, [name for name in _METHODS if hasattr(model, name)])
    if not dask.is_dask_collection(X):
        raise DataError(f"X is not a Dask array or data frame; call the model's own {method}")
    model = snapshot(model)
    X, example = whole_rows(X), getattr(model, method)(_example_row(model.schema_))
    if not isinstance(example, np.ndarray) or example.ndim > 2:
        raise ParameterError(f"{method} gives a table for each output, which Dask cannot hold")
    # Dask supplies the threads. As a task of its own, the model reaches each worker once.
    frozen = model.set_params(n_jobs=1)
    shared = dask.delayed(Predictor(frozen, method, example[:0]), traverse=False)
    if isinstance(X, da.Array):
        chunks = (X.chunks[0], *((width,) for width in example.shape[1:]))
        dropped = [1] if example.ndim == 1 else []
        return X.map_blocks(
            _predict_array, shared, chunks=chunks, drop_axis=dropped, meta=example[:0]
        )
    has_classes = method != "predict" and example.ndim == 2
    columns = getattr(model, "classes_", None) if has_classes else None
    meta = _label(example[:0], make_meta(X).index, columns)
    names = set(model.schema_.names)
    used = [name for name in X.columns if name in names]
    if model.schema_.named and sorted(used) == sorted(names):
        X = X[used]  # so that Dask need not read the others
    return X.map_partitions(_predict_frame, shared, columns, meta=meta)


class Predictor:
    """A call of a model, which Dask passes on without looking inside. `nothing` has no rows."""

    def __init__(self, model: Estimator, method: str, nothing: np.ndarray) -> None:
        self.model, self.method, self.nothing = model, method, nothing

    def run(self, X: Any) -> np.ndarray:
        return getattr(self.model, self.method)(X) if X.shape[0] else self.nothing


def _predict_array(X: Any, predictor: Predictor) -> np.ndarray:
    return predictor.run(X)


def _predict_frame(X: pd.DataFrame, predictor: Predictor, columns: np.ndarray | None) -> Any:
    return _label(predictor.run(X), X.index, columns)


def _label(values: np.ndarray, index: pd.Index, columns: np.ndarray | None) -> Any:
    # Left to itself, pandas gives text another type when there is none of it.
    dtype = object if values.dtype.kind in "OSU" else values.dtype
    if values.ndim == 1:
        return pd.Series(values, index, dtype, name="prediction")
    return pd.DataFrame(values, index, columns, dtype)


def _example_row(schema: Schema) -> Any:
    """Return a row that the model accepts, from which to learn the type and shape of results."""
    if all(column.kind in ("number", "boolean") for column in schema.columns):
        return np.zeros((1, schema.n_features))
    row = {}
    for column in schema.columns:
        if column.levels is not None and len(column.levels):
            row[column.name] = column.levels[:1]
        else:
            row[column.name] = _ZEROS.get(column.kind, np.zeros(1))
    return row
