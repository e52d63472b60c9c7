"""Pictures of models and their predictions. They need matplotlib.

Each function draws on the axes given as `ax`, or on a new figure, and returns the axes.
"""

from fastml.plot._curves import cost_curve, oob_curve
from fastml.plot._importances import importances
from fastml.plot._penalties import coefficient_path, validation_curve
from fastml.plot._predictions import confusion_matrix, fitted_line, predicted_against_actual
from fastml.plot._probabilities import calibration_curve, roc_curve
from fastml.plot._survival import survival_curves
from fastml.plot._tree import tree
from fastml.plot.explanations import (
    neighbors,
    partial_dependence,
    permutation_importance,
    shap_summary,
    shap_waterfall,
)

__all__ = [
    "calibration_curve",
    "coefficient_path",
    "confusion_matrix",
    "cost_curve",
    "fitted_line",
    "importances",
    "neighbors",
    "oob_curve",
    "partial_dependence",
    "permutation_importance",
    "predicted_against_actual",
    "roc_curve",
    "shap_summary",
    "shap_waterfall",
    "survival_curves",
    "tree",
    "validation_curve",
]
