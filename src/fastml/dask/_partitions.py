"""Read partitioned training data: one pass learns its columns and classes, and one encodes it."""

from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import dask
import numpy as np
from distributed import Future

from fastml._data import (
    Schema,
    class_weights,
    learn_schema,
    read_labels,
    read_targets,
    read_weights,
)
from fastml._data.categories import family
from fastml._data.targets import read_numbers
from fastml._errors import DataError
from fastml.dask._blocks import aligned_blocks
from fastml.dask._cluster import Cluster
from fastml.dask._rows import Rows, in_partition


@dataclass(frozen=True, eq=False)
class Survey:
    """What one partition, or several together, hold."""

    schema: Schema
    is_sparse: bool
    n_rows: int
    heaviest: float  # the largest sample weight
    target_shape: tuple[int, ...]  # of one row of a regression's y
    classes: list[np.ndarray]  # for each output; none in a regression
    class_totals: list[np.ndarray]  # of the sample weights


@dataclass(frozen=True, eq=False)
class Partitions:
    """The partitions that have rows, with the same codes for levels and classes in all."""

    survey: Survey
    numbers: list[int]  # their places in X
    rows: list[Future]  # of Rows, whose weights include the class weights


@dataclass(frozen=True)
class Reader:
    """How a model reads each partition."""

    owner: str
    categorical_features: Any
    has_classes: bool
    for_trees: bool  # which take several labels, and keep large integers apart

    def survey(self, number: int, X: Any, y: Any, sample_weight: Any) -> Survey | None:
        n_rows = X.shape[0]
        with in_partition(number):
            if not n_rows:
                if np.ndim(y) and len(y):
                    raise DataError(f"X has no rows, but y has {len(y)}")
                return None
            schema, matrix = learn_schema(
                X, self.categorical_features, exact_integers=self.for_trees
            )
            (classes, targets), weights = self._read_y(y, n_rows), _weights(sample_weight, n_rows)
        return Survey(
            schema,
            not isinstance(matrix, np.ndarray),
            n_rows,
            1.0 if weights is None else float(weights.max()),
            targets.shape[1:],
            classes,
            [np.bincount(targets[:, output], weights) for output in range(len(classes))],
        )

    def encode(
        self, number: int, X: Any, y: Any, sample_weight: Any, n_rows: int, plan: "Plan"
    ) -> Rows:
        with in_partition(number):
            if X.shape[0] != n_rows:
                raise DataError("X changes each time that it is computed; persist it first")
            matrix = plan.schema.read(X, self.owner)
            (classes, targets), weights = self._read_y(y, n_rows), _weights(sample_weight, n_rows)
        for output, labels in enumerate(classes):
            targets[:, output] = plan.classes[output].searchsorted(labels)[targets[:, output]]
        for output, factors in enumerate(plan.class_factors):
            weights = factors[targets[:, output]] * (1.0 if weights is None else weights)
        return Rows(matrix, targets.astype(np.float64, copy=False).reshape(n_rows, -1), weights)

    def _read_y(self, y: Any, n_rows: int) -> tuple[list[np.ndarray], np.ndarray]:
        if self.has_classes:
            return read_labels(y, n_rows, multi_output=self.for_trees)
        return [], read_targets(y, n_rows)


@dataclass(frozen=True, eq=False)
class Plan:
    """What encoding one partition needs to know of them all."""

    schema: Schema
    classes: list[np.ndarray]
    class_factors: list[np.ndarray]  # none without class weights


def read_partitions(
    cluster: Cluster,
    model: Any,
    data: tuple[Any, Any, Any],
    *,
    class_weight: Any,
    for_trees: bool = False,
) -> Partitions:
    """Read `data`, which is X, y and sample_weight. It is computed twice, rather than kept."""
    owner, categorical = type(model).__name__, model.categorical_features
    reader = Reader(owner, categorical, model.is_classifier, for_trees)
    blocks = aligned_blocks(cluster, *data)
    tasks = [dask.delayed(reader.survey)(number, *block) for number, block in enumerate(blocks)]
    found = cluster.gather(cluster.start(tasks))
    surveys = {number: survey for number, survey in enumerate(found) if survey is not None}
    if not surveys:
        raise DataError("X has no rows")
    whole = _merge(_with_common_origins(list(surveys.values())))
    if for_trees:
        whole = replace(whole, schema=whole.schema.with_other_levels())
    read_weights(whole.heaviest, 1)  # refuses weights that are all zero
    plan = Plan(whole.schema, whole.classes, _class_factors(class_weight, whole))
    shared = dask.delayed(plan, traverse=False)
    tasks = [
        dask.delayed(reader.encode)(number, *blocks[number], survey.n_rows, shared)
        for number, survey in surveys.items()
    ]
    return Partitions(whole, list(surveys), cluster.start(tasks))


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Read one partition's weights, which may all be zero."""
    if sample_weight is None or np.isscalar(sample_weight):
        return read_weights(sample_weight, n_rows)
    weights = read_numbers(sample_weight, n_rows, "sample_weight")
    return read_weights(weights, n_rows) if weights.any() else np.zeros(n_rows)


def _with_common_origins(surveys: list[Survey]) -> list[Survey]:
    """Give each column the middle one of the origins that its partitions chose."""
    if surveys[0].is_sparse:
        return surveys
    chosen: dict[int, list[int]] = {}
    for survey in surveys:
        for position, column in enumerate(survey.schema.columns):
            if column.origin:
                chosen.setdefault(position, []).append(column.origin)
    origins = {position: median_low(own) for position, own in chosen.items()}

    def moved(schema: Schema) -> Schema:
        return schema.with_columns(
            [
                replace(column, origin=origins[position]) if position in origins else column
                for position, column in enumerate(schema.columns)
            ]
        )

    return [replace(survey, schema=moved(survey.schema)) for survey in surveys]


def _merge(surveys: list[Survey]) -> Survey:
    """Merge by halves, so that a level is sorted only log(partitions) times."""
    if len(surveys) == 1:
        return surveys[0]
    first, second = _merge(surveys[: len(surveys) // 2]), _merge(surveys[len(surveys) // 2 :])
    if (first.is_sparse, first.target_shape) != (second.is_sparse, second.target_shape):
        raise DataError("the partitions must all be dense or all sparse, with the same outputs")
    classes, totals = [], []
    for output, pair in enumerate(zip(first.classes, second.classes, strict=True)):
        if family(pair[0]) != family(pair[1]):
            raise DataError(
                f"y holds {pair[0][0]!r} in one partition and {pair[1][0]!r} in another"
            )
        labels, places = np.unique(np.concatenate(pair), return_inverse=True)
        weights = np.concatenate([first.class_totals[output], second.class_totals[output]])
        classes.append(labels)
        totals.append(np.bincount(places, weights))
    return replace(
        first,
        schema=first.schema if first.is_sparse else first.schema.merged(second.schema)[0],
        n_rows=first.n_rows + second.n_rows,
        heaviest=max(first.heaviest, second.heaviest),
        classes=classes,
        class_totals=totals,
    )


def _class_factors(class_weight: Any, whole: Survey) -> list[np.ndarray]:
    """Return each output's class weights, by weighing one row that stands for each class."""
    if class_weight is None:
        return []
    rules = class_weight if isinstance(class_weight, list | tuple) else [class_weight]
    rules = rules * len(whole.classes) if isinstance(class_weight, str) else rules
    if len(rules) != len(whole.classes):
        class_weights(class_weight, whole.classes, np.empty((0, 0)), None)  # names the fault
    factors = []
    for rule, labels, totals in zip(rules, whole.classes, whole.class_totals, strict=True):
        totals = totals.astype(np.float64)
        weighted = class_weights(rule, [labels], np.arange(len(labels))[:, None], totals)
        assert weighted is not None
        factors.append(weighted / np.where(totals > 0, totals, 1))
    return factors
