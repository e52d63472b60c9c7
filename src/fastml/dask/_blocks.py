"""Cut X, y and the weights into lazy blocks of the same rows."""

from collections import Counter
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import collections_to_expr

from fastml._errors import DataError
from fastml.dask._cluster import Cluster


def whole_rows(X: Any) -> Any:
    """Return a Dask array or frame of features, with all the columns in every block."""
    if getattr(X, "ndim", None) != 2:
        raise DataError("X must be a Dask array or data frame of rows × features")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def aligned_blocks(
    cluster: Cluster, X: Any, y: Any, sample_weight: Any, y_name: str = "y"
) -> list[tuple[Any, ...]]:
    """Return the delayed X, y and sample_weight of each partition of X."""
    X, y, sample_weight = _narrowed([X, y, sample_weight])
    blocks, lengths = _blocks(whole_rows(X)), None
    columns = [blocks]
    for name, values in ((y_name, y), ("sample_weight", sample_weight)):
        if values is None or np.isscalar(values):
            columns.append([values] * len(blocks))
            continue
        own = _blocks(values) if dask.is_dask_collection(values) else None
        # Counting rows would cost a pass. Reading the blocks checks that their lengths agree.
        is_unmeasured = _known_lengths(X) is None and _known_lengths(values) is None
        if own is not None and is_unmeasured and len(own) == len(blocks):
            columns.append(own)
            continue
        lengths = lengths or _lengths(cluster, X, blocks)
        own_lengths = [len(values)] if own is None else _lengths(cluster, values, own)
        if sum(own_lengths) != sum(lengths):
            raise DataError(f"X has {sum(lengths)} rows, but {name} has {sum(own_lengths)}")
        ranges = list(pairwise(np.cumsum([0, *lengths]).tolist()))
        if own is None:
            columns.append([dask.delayed(_cut(values, *rows), traverse=False) for rows in ranges])
        else:
            columns.append(own if own_lengths == lengths else _recut(own, own_lengths, ranges))
    return list(zip(*columns, strict=True))


def _narrowed(inputs: list[Any]) -> list[Any]:
    """Let the Dask frames among the inputs read only the columns that any of them needs."""
    places = [
        at for at, values in enumerate(inputs) if isinstance(values, dd.DataFrame | dd.Series)
    ]
    if not places:
        return inputs
    plan = collections_to_expr([inputs[at] for at in places])
    simplified = plan.simplify()
    # A step that X and y shared must stay one step: done twice, it could order their rows apart.
    if _count_steps(simplified) - _count_steps(plan):
        return inputs
    expressions = dict(zip(places, simplified.operands, strict=True))
    return [
        type(values)(expressions[at]) if at in expressions else values
        for at, values in enumerate(inputs)
    ]


def _count_steps(plan: Any) -> Counter[str]:
    """Count the steps of each kind, apart from choosing columns."""
    kinds = Counter(type(step).__name__ for step in plan.walk())
    del kinds["Projection"]
    return kinds


def _blocks(values: Any) -> list[Any]:
    # Optimised apart, X and y would each get a copy of any shuffle, and so their own order of rows.
    if isinstance(values, da.Array):
        whole = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        return whole.to_delayed(optimize_graph=False).ravel().tolist()
    return values.to_delayed(optimize_graph=False)


def _known_lengths(values: Any) -> list[int] | None:
    is_known = isinstance(values, da.Array) and not np.isnan(values.shape[0])
    return list(values.chunks[0]) if is_known else None


def _lengths(cluster: Cluster, values: Any, blocks: list[Any]) -> list[int]:
    return _known_lengths(values) or cluster.gather(
        cluster.start([block.shape[0] for block in blocks])
    )


def _recut(blocks: list[Any], lengths: list[int], ranges: list[tuple[int, int]]) -> list[Any]:
    starts, recut = np.cumsum([0, *lengths[:-1]]), []
    for start, stop in ranges:
        first, last = starts.searchsorted([start, max(start, stop - 1)], "right") - 1
        pieces = [
            dask.delayed(_cut)(blocks[at], max(start - starts[at], 0), stop - starts[at])
            for at in range(first, last + 1)
        ]
        recut.append(dask.delayed(_join)(pieces))
    return recut


def _cut(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _join(pieces: list[Any]) -> Any:
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pd.concat(pieces)
