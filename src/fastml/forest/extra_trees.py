"""Geurts, Ernst and Wehenkel's extremely randomised trees."""

from dataclasses import dataclass, field
from typing import ClassVar

from fastml.forest._model import ClassifierMixin
from fastml.forest.random_forest import RandomForest


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTrees(RandomForest):
    """A forest whose splits try one random cut in each feature, and keep the best of those."""

    bootstrap: bool = False
    split_search: str = field(default="histogram", init=False)  # nothing is searched

    splitter: ClassVar[str] = "random"


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(ClassifierMixin, ExtraTrees):
    """Extra trees that predict classes: each split is the best of a few random cuts."""

    max_features: int | float | str | None = "sqrt"


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(ExtraTrees):
    """Extra trees that predict numbers: each split is the best of a random cut in each feature."""

    max_features: int | float | str | None = 1.0
