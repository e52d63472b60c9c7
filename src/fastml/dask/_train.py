"""Choose how a model trains on a cluster."""

from typing import Any, TypeVar

import dask

from fastml._errors import ParameterError
from fastml.dask._cluster import Cluster
from fastml.dask._linear import train_linear
from fastml.dask._sampled_trees import train_on_samples
from fastml.dask._spread_trees import ClusterExecutor
from fastml.forest._forest import Forest
from fastml.forest._model import TreeModel, train_with
from fastml.forest.auto import AutoForest
from fastml.linear._model import LinearModel
from fastml.linear.generalised import GeneralisedModel

Model = TypeVar("Model", bound=TreeModel | LinearModel)


def train(
    model: Model, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
) -> Model:
    """Train a model on the current `distributed` client's cluster, and return it.

    Parameters
    ----------
    model : estimator
        It is trained in place, and needs no cluster afterwards.
    X : Dask array, Dask data frame, or table
        On partitions, a linear model is the one that a single machine would train, and each tree
        of a random forest trains on a sample from all of them that fits a worker's memory. On a
        table in memory, a forest's trees are shared out, with the same result as on one machine.
    y, sample_weight : Dask collection or array-like
        As for the model's own `train`, with the rows in the order of X.
    groups : array-like, optional
        As for a forest's own `train`, when X is in memory.
    offset : Dask collection or array-like, optional
        As for a generalised linear model's own `train`.
    """
    if isinstance(model, AutoForest):
        raise ParameterError(
            "an auto forest trains on one machine: each of its few stages is a few trees, chosen "
            "from the last on every row, so a cluster would mostly wait. Call its own train; "
            "fastml.dask.predict takes the result"
        )
    if not isinstance(model, TreeModel | LinearModel):
        raise ParameterError(f"train takes a fastml model, not {type(model).__name__}")
    if offset is not None and not isinstance(model, GeneralisedModel):
        raise ParameterError(f"{type(model).__name__} takes no offset")
    with Cluster() as cluster:
        if not dask.is_dask_collection(X):
            y, sample_weight, groups = map(_in_memory, (y, sample_weight, groups))
            if isinstance(model, Forest):
                executor = ClusterExecutor(cluster, bool(model.verbose))
                train_with(executor, model, X, y, sample_weight, groups)
            else:
                extra = {"groups": groups, "offset": _in_memory(offset)}
                extra = {name: values for name, values in extra.items() if values is not None}
                model.train(X, y, sample_weight, **extra)
        elif groups is not None:
            raise ParameterError("groups cannot be used with partitioned data")
        elif isinstance(model, LinearModel):
            train_linear(cluster, model, X, y, sample_weight, offset)
        else:
            train_on_samples(cluster, model, X, y, sample_weight)
    return model


def _in_memory(values: Any) -> Any:
    return values.compute() if dask.is_dask_collection(values) else values
