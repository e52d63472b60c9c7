"""What a leaf's values mean: numbers, or the shares of classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._errors import ModelFileError
from fastml._model_file import checked_array


@dataclass(frozen=True, eq=False)
class Outputs:
    """A leaf has a value for each numeric output, or for each class of each output.

    One output of two classes needs only one: the share of the second class.
    """

    n_outputs: int
    classes: list[np.ndarray] | None = None

    @cached_property
    def class_ends(self) -> np.ndarray | None:
        """Where each output's classes end among the values."""
        if self.classes is None:
            return None
        return np.cumsum([len(labels) for labels in self.classes], dtype=np.int64)

    @cached_property
    def width(self) -> int:
        """How many values a leaf has."""
        if self.classes is None:
            return self.n_outputs
        n_classes = sum(map(len, self.classes))
        return 1 if self.n_outputs == 1 and n_classes <= 2 else n_classes

    def probabilities(self, values: np.ndarray) -> list[np.ndarray]:
        """Turn rows of values into a rows × classes array for each output."""
        assert self.classes is not None and self.class_ends is not None
        if self.width == 1:
            return [np.concatenate((1 - values, values)[: len(self.classes[0])], axis=1)]
        return [values] if self.n_outputs == 1 else np.split(values, self.class_ends[:-1], axis=1)

    def padded_probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return rows × outputs × classes, with zeros where an output has fewer classes."""
        shares = self.probabilities(values)
        padded = np.zeros((len(values), len(shares), max(part.shape[1] for part in shares)))
        for output, part in enumerate(shares):
            padded[:, output, : part.shape[1]] = part
        return padded

    def class_indices(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the index of the likeliest class in each output; a tie goes to the first."""
        if self.width == 1:
            return [(values > 0.5).ravel()]
        return [shares.argmax(axis=1) for shares in self.probabilities(values)]

    def predictions(self, values: np.ndarray) -> np.ndarray:
        """Turn rows of values into numbers or labels: one for each row, or rows × outputs."""
        if self.classes is None:
            return values.ravel() if self.n_outputs == 1 else values
        indices = self.class_indices(values)
        if self.n_outputs == 1:
            return self.classes[0].take(indices[0])
        same_kind = len({labels.dtype.kind for labels in self.classes}) == 1
        columns = list(map(np.take, self.classes, indices))
        return np.stack(columns, axis=1, dtype=None if same_kind else object)

    def matches(self, other: "Outputs") -> bool:
        """Tell whether leaves of both have the same meaning."""
        pairs = zip(self.classes or (), other.classes or (), strict=False)
        return self.n_outputs == other.n_outputs and all(np.array_equal(*pair) for pair in pairs)

    def to_state(self) -> dict[str, Any]:
        return {"n_outputs": self.n_outputs, "classes": self.classes}

    @classmethod
    def from_state(cls, state: dict[str, Any], *, has_classes: bool) -> "Outputs":
        n_outputs, classes = state["n_outputs"], state["classes"]
        if type(n_outputs) is not int or n_outputs < 1 or has_classes != (classes is not None):
            raise ModelFileError("the description of the outputs is not valid")
        if classes is not None:
            classes = [checked_array(labels, "classes", None, (None,)) for labels in classes]
            if len(classes) != n_outputs or not all(map(len, classes)):
                raise ModelFileError("the classes do not match the outputs")
        return cls(n_outputs, classes)
