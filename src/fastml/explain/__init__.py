"""Explain a trained model: which columns matter, why each prediction is what it is, and how.

`fastml.plot` has a picture for each result.
"""

from fastml.explain._dependence import PartialDependence, partial_dependence
from fastml.explain._neighbors import Neighbors, neighbors
from fastml.explain._permutation import PermutationImportance, oob_permutation_importance
from fastml.explain._shap import ShapValues, shap_values

__all__ = [
    "Neighbors",
    "PartialDependence",
    "PermutationImportance",
    "ShapValues",
    "neighbors",
    "oob_permutation_importance",
    "partial_dependence",
    "shap_values",
]
