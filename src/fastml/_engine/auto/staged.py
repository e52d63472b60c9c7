"""A trained auto forest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastml._data import Matrix, Schema
from fastml._engine.auto.calendar import CYCLES, Calendar
from fastml._engine.blocks import label_in_blocks
from fastml._engine.linear.losses import class_scores, probabilities
from fastml._engine.trees import Ensemble, Outputs
from fastml._engine.trees.bagging import Bagging
from fastml._errors import ModelFileError
from fastml._model_file import checked_array

_LEAST_PROBABILITY = 1e-15


class Term(NamedTuple):
    """A run of the ensemble's trees: the additive start, or a stage."""

    n_trees: int
    weight: float  # which the trees' values already include
    shrinkage: float
    bagging: Bagging | None  # a stage's


@dataclass(frozen=True, eq=False)
class StagedForest:
    """The ensemble's mean is the prediction or, for classes, the logits."""

    calendar: Calendar
    ensemble: Ensemble  # of regression trees, on the calendar's columns
    outputs: Outputs  # what y was like
    terms: tuple[Term, ...]
    rows: Bagging  # the training rows' units and fingerprint
    validation_score: float

    @property
    def schema(self) -> Schema:
        return self.calendar.given

    def scores(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return rows × outputs numbers or logits; two classes have one."""
        return self.ensemble.average(self.calendar.extend(matrix), n_jobs)

    def probabilities(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        assert self.outputs.classes is not None
        if len(self.outputs.classes[0]) == 1:
            return np.ones((matrix.shape[0], 1))
        shares = probabilities(self.scores(matrix, n_jobs))
        return shares.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY, out=shares)

    def predict(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return numbers or labels."""
        if (classes := self.outputs.classes) is None:
            return self.outputs.predictions(self.scores(matrix, n_jobs))
        codes = label_in_blocks(
            lambda rows: class_scores(self.scores(rows, n_jobs)).argmax(axis=1),
            matrix,
            self.outputs.width,
        )
        return classes[0].take(codes, mode="clip")

    def importances(self) -> np.ndarray:
        """Return each column's share of the variation that the trees' splits bring."""
        total = np.zeros(self.ensemble.schema.n_features)
        start = 0
        for term in self.terms:
            for tree in self.ensemble.trees[start : start + term.n_trees]:
                values, weights = tree.node_values(), tree.sum_leaves(tree.leaf_weights[:, None])
                values /= self._spread
                splits = np.flatnonzero(~tree.is_leaf)
                left = tree.children_left[splits]
                steps = ((values[left] - values[left + 1]) ** 2).sum(axis=1, keepdims=True)
                gains = steps * weights[left] * weights[left + 1] / weights[splits] / weights[0]
                # A stage's trees repeat each other, so their changes add up before squaring.
                gains *= term.n_trees if term.bagging else 1
                total += np.bincount(tree.feature[splits], gains.ravel(), len(total))
            start += term.n_trees
        return self.calendar.credit(total) / (total.sum() or 1.0)

    @cached_property
    def _spread(self) -> np.ndarray:
        """A scale for each output, in which its squares neither overflow nor drown the others'."""
        spreads = np.max([np.ptp(tree.leaf_values(), axis=0) for tree in self.ensemble.trees], 0)
        return np.where(spreads > 0, spreads, 1)

    def to_state(self) -> dict[str, Any]:
        return {
            "derived": [list(pair) for pair in self.calendar.derived],
            "ensemble": self.ensemble.to_state(),
            "outputs": self.outputs.to_state(),
            "terms": [[*term[:3], term.bagging and term.bagging.seeds] for term in self.terms],
            "rows": self.rows.to_state(),
            "validation_score": self.validation_score,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, has_classes: bool) -> "StagedForest":
        derived = tuple((at, name) for at, name in state["derived"])
        for at, name in derived:
            if type(at) is not int or at < 0 or schema.columns[at].kind != "datetime":
                raise ModelFileError("a derived column has no date")
            if name not in CYCLES:
                raise ModelFileError("a derived column is of an unknown kind")
        calendar = Calendar(schema, derived)
        ensemble = Ensemble.from_state(state["ensemble"], calendar.schema, has_classes=False)
        outputs = Outputs.from_state(state["outputs"], has_classes=has_classes)
        if outputs.width != ensemble.outputs.width or (has_classes and outputs.n_outputs > 1):
            raise ModelFileError("the trees do not match the outputs")
        rows, terms = Bagging.from_state(state["rows"], calendar.schema.n_features), []
        for n_trees, weight, shrinkage, seeds in state["terms"]:
            if type(n_trees) is not int or n_trees < 1:
                raise ModelFileError("a stage's number of trees is not valid")
            seeds = None if seeds is None else checked_array(seeds, "seeds", np.uint64, (n_trees,))
            bagging = None if seeds is None else replace(rows, seeds=seeds)
            terms.append(Term(n_trees, float(weight), float(shrinkage), bagging))
        if sum(term.n_trees for term in terms) != len(ensemble.trees):
            raise ModelFileError("the stages do not match the trees")
        score = float(state["validation_score"])
        return cls(calendar, ensemble, outputs, tuple(terms), rows, score)
