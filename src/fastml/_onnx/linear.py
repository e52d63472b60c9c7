"""Linear models: a matrix product for the numbers, and a look-up for each category."""

import numpy as np

from fastml._engine.linear.fit import Fit
from fastml._onnx.graph import Graph
from fastml._onnx.inputs import add_inputs


def add_linear_model(graph: Graph, fit: Fit, dtype: np.dtype) -> None:
    """Add the inputs, nodes and outputs of a linear regressor or classifier."""
    matrix, thetas = add_inputs(graph, fit.schema, dtype), fit.thetas()
    classes = fit.classes
    if classes is None:
        scores = _add_scores(graph, matrix, fit, thetas)
        if fit.family is not None:
            scores = graph.add("Exp", scores)
        graph.output_numbers(scores, len(thetas), is_flat=fit.is_flat or fit.is_column)
        return
    if len(thetas) == 1:  # the first of two classes scores zero
        thetas = np.vstack([np.zeros_like(thetas), thetas])
    scores = _add_scores(graph, matrix, fit, thetas)
    graph.output_classes(classes, scores, graph.add("Softmax", scores, axis=1))


def _add_scores(graph: Graph, matrix: str, fit: Fit, thetas: np.ndarray) -> str:
    """Return rows × outputs scores; `thetas` has each output's coefficients and intercept."""
    encoding, means, counts = fit.encoding, fit.means, fit.schema.level_counts
    coefficients, scores = thetas[:, :-1], graph.constant(thetas[:, -1])
    if len(numeric := np.flatnonzero(counts == 0)):
        own = encoding.offsets[numeric]
        numbers = graph.add("Gather", matrix, numeric, axis=1) if encoding.categories else matrix
        if fit.imputes:
            numbers = graph.add("Where", graph.add("IsNaN", numbers), means[own], numbers)
        scores = graph.add("Add", graph.add("MatMul", numbers, coefficients[:, own].T), scores)
    missing_effects = encoding.missing_effects(coefficients, means)
    for position in encoding.categories:
        start, n_levels = encoding.offsets[position], counts[position]
        effects = [*coefficients.T[start : start + n_levels], missing_effects[:, position]]
        codes = graph.add("Gather", matrix, position, axis=1)
        codes = graph.add("Where", graph.add("IsNaN", codes), float(n_levels), codes)
        scores = graph.add("Add", graph.add("Gather", effects, graph.cast(codes, np.int64)), scores)
    return scores
