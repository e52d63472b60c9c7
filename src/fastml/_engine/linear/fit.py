"""A trained linear model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastml._data import Matrix, Schema
from fastml._engine.blocks import MOST_SCORES, label_in_blocks
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.families import Family
from fastml._engine.linear.inference import Absorbed, Inference, finite_array
from fastml._engine.linear.passes import Moments
from fastml._engine.linear.search import Search
from fastml._engine.linear.stream import Stream
from fastml._engine.linear.values import check_values, missing_value_error
from fastml._errors import ModelFileError
from fastml._model_file import checked_array


class Fit(NamedTuple):
    """What training learned. Nothing in fastml changes one, so threads may share it."""

    encoding: Encoding
    coefficients: np.ndarray  # (outputs, coefficients)
    intercepts: np.ndarray
    means: np.ndarray  # of each coefficient's column in training
    imputes: bool
    n_iter: int
    history: np.ndarray | None
    inference: Inference | None
    training_score: float | None = None  # a regression's R²
    scales: np.ndarray | None = None  # Huber's, for each target
    stream: Stream | None = None  # the sums that a further chunk adds to
    moments: tuple[Layout, Moments, int] | None = None  # what can make them; not saved
    family: Family | None = None  # with one, a score is the logarithm of the mean
    absorbed: Absorbed | None = None  # stands for `inference`, where there are fixed effects
    search: Search | None = None  # how the penalty was chosen
    gaps: list[float] | None = None  # each target's duality gap, in a lasso or an elastic net
    # Makes `inference` and `moments` when they are first needed, from a copy of the rows.
    deferred: Callable[[], "Fit"] | None = None
    # What y was like.
    classes: np.ndarray | None = None
    is_flat: bool = False  # it had one dimension
    is_column: bool = False  # it had one column, which predictions leave out

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    def completed(self) -> "Fit":
        """Return the fit with anything that training deferred."""
        if self.deferred is None:
            return self
        whole = self.deferred()
        return self._replace(inference=whole.inference, moments=whole.moments, deferred=None)

    def thetas(self) -> np.ndarray:
        """Return each output's coefficients, followed by its intercept."""
        return np.concatenate((self.coefficients, self.intercepts[:, None]), axis=1)

    def shaped(self, values: np.ndarray) -> np.ndarray:
        """Drop the second axis, which follows the outputs, if predictions have none."""
        return values[:, 0] if self.is_flat or self.is_column else values

    def mean_of(self, scores: np.ndarray) -> np.ndarray:
        """Return a regression's predictions, overwriting the scores."""
        return scores if self.family is None else np.exp(scores, out=scores)

    def open(self, matrix: Matrix, n_jobs: int | None, weights: np.ndarray | None = None) -> Design:
        """Open rows to predict. Gaps in numbers are filled; those in categories are left out."""
        encoding, width = self.encoding, len(self.means)
        layout = encoding.layout if isinstance(matrix, np.ndarray) else Layout(width, width)
        design = Design(matrix, encoding, layout, None, weights, n_jobs)
        return design.filled(layout.from_coefficients(self.means)) if self.imputes else design

    def unknown_levels(self, X: Any, matrix: Matrix) -> list[tuple[int, np.ndarray]]:
        """Return the categories, with their rows, in which some rows have no coefficient."""
        unknown = []
        for position in self.encoding.categories:
            if position not in self.encoding.gap_columns:
                rows = np.flatnonzero(np.isnan(matrix[:, position]))
                if len(rows):
                    unknown.append((position, rows))
        if unknown and not self.imputes:
            # Read with their new levels, only the true gaps remain.
            matrix = self.schema.extended(X, "the model")[2]
            for position, _ in unknown:
                if (gaps := np.isnan(matrix[:, position])).any():
                    raise missing_value_error(self.schema.names[position], int(gaps.argmax()))
        return unknown

    def scores(self, X: Any, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return the linear function of each row, as (rows, outputs); `matrix` is X, once read."""
        design = self.open(matrix, n_jobs)
        thetas = design.layout.from_thetas(self.thetas())
        scores, is_finite = design.scores(np.zeros(thetas.shape[1]), thetas.T.ravel())
        if not is_finite:
            check_values(matrix, self.schema, allow_gaps=self.imputes)
        if self.encoding.categories and (unknown := self.unknown_levels(X, matrix)):
            effects = self.encoding.missing_effects(self.coefficients, self.means)
            for position, rows in unknown:
                scores[rows] += effects[:, position]
        return scores

    def class_codes(self, X: Any, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Return the place in `classes` of each row's highest score."""
        fit, n_scores = self, len(self.intercepts)
        if n_scores == 1:
            return self.scores(X, matrix, n_jobs)[:, 0] > 0
        if matrix.shape[0] * n_scores > MOST_SCORES:
            # One class's scores refuse any bad value, by its row in the whole of X.
            first = self._replace(
                coefficients=self.coefficients[:1], intercepts=self.intercepts[:1]
            )
            first.scores(X, matrix, n_jobs)
            fit = self._replace(imputes=True)  # so that no block looks for gaps in X again
        return label_in_blocks(
            lambda rows: fit.scores(X, rows, n_jobs).argmax(axis=1), matrix, n_scores
        )

    def to_state(self) -> dict[str, Any]:
        """Return everything but the schema as plain values and arrays."""
        inference = self.completed().inference
        state = {
            "thetas": self.thetas(),
            "means": self.means,
            "gap_columns": list(self.encoding.gap_columns),
            "imputes": self.imputes,
            "n_iter": self.n_iter,
            "history": self.history,
            "inference": None if inference is None else inference.to_state(),
            "search": None if self.search is None else self.search.to_state(),
        }
        if self.classes is not None:
            return state | {"classes": self.classes}
        return state | {
            "is_flat": self.is_flat,
            "is_column": self.is_column,
            "training_score": self.training_score,
            "scales": self.scales,
            "stream": None if self.stream is None else self.stream.to_state(),
            "family": None if self.family is None else list(self.family),
            "absorbed": None if self.absorbed is None else self.absorbed.to_state(),
            "gaps": None if self.gaps is None else np.array(self.gaps),
        }

    @classmethod
    def from_state(cls, schema: Schema, state: dict[str, Any], has_classes: bool) -> "Fit":
        """Rebuild from `to_state`, trusting none of it."""
        # Checked first, as the encoding takes memory in proportion to the declared features.
        means = finite_array(state["means"], "means", (None,))
        if len(means) < schema.n_features:
            raise ModelFileError("there are fewer coefficients than features")
        gaps, categories = state["gap_columns"], schema.level_counts.nonzero()[0].tolist()
        if any(type(at) is not int for at in gaps) or gaps != sorted({*gaps} & {*categories}):
            raise ModelFileError("the categories with gaps are not valid")
        encoding = Encoding(schema, tuple(gaps))
        thetas = finite_array(state["thetas"], "thetas", (None, len(means) + 1))
        if len(means) != encoding.n_coefficients or not len(thetas):
            raise ModelFileError("the coefficients do not match the columns")
        imputes, n_iter, history = state["imputes"], state["n_iter"], state["history"]
        if type(imputes) is not bool or type(n_iter) is not int:
            raise ModelFileError("imputes or n_iter is not valid")
        history = None if history is None else finite_array(history, "history", (None,))
        n_scores, inference = len(thetas), state["inference"]
        if inference is not None:
            n_outputs, n_targets = (n_scores, 1) if has_classes else (1, n_scores)
            inference = Inference.from_state(inference, len(means), n_outputs, n_targets)
        coefficients, intercepts = thetas[:, :-1].copy(), thetas[:, -1].copy()
        fit = cls(encoding, coefficients, intercepts, means, imputes, n_iter, history, inference)
        if (search := state.get("search")) is not None:
            fit = fit._replace(search=Search.from_state(search, coefficients.shape))

        if has_classes:
            if n_scores == 2:
                raise ModelFileError("two classes have one row of coefficients, not two")
            classes = checked_array(state["classes"], "classes", None, (max(n_scores, 2),))
            return fit._replace(classes=classes)
        is_flat, is_column, score = state["is_flat"], state["is_column"], state["training_score"]
        are_flags = type(is_flat) is type(is_column) is bool
        family = None if state.get("family") is None else Family.from_state(state["family"])
        has_score = type(score) is float if family is None else score is None
        if not are_flags or ((is_flat or is_column) and n_scores > 1) or not has_score:
            raise ModelFileError("the number of targets or the training score is not valid")
        if (absorbed := state.get("absorbed")) is not None:
            fit = fit._replace(absorbed=Absorbed.from_state(absorbed, encoding, n_scores))
        if (gaps := state.get("gaps")) is not None:
            fit = fit._replace(gaps=finite_array(gaps, "gaps", (n_scores,)).tolist())
        scales, stream = state["scales"], state["stream"]
        return fit._replace(
            training_score=score,
            scales=None if scales is None else finite_array(scales, "scales", (n_scores,)),
            stream=None if stream is None else Stream.from_state(stream, encoding, n_scores),
            family=family,
            is_flat=is_flat,
            is_column=is_column,
        )
