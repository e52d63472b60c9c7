"""Print a tree as nested rules."""

import numpy as np

from fastml._engine.trees.tree import Tree
from fastml._text import printable


def format_rules(tree: Tree, max_depth: int | None) -> str:
    """Return a line for each branch, with the prediction where it ends."""
    left_children, weights = tree.children_left, tree.weighted_n_node_samples
    values = tree.node_values()
    predictions = tree.outputs.predictions(values).reshape(len(values), -1)
    shares = None
    if tree.outputs.classes is not None:
        shares = np.stack([part.max(axis=1) for part in tree.outputs.probabilities(values)], axis=1)

    def outcome(node: int) -> str:
        if shares is None:
            parts = [f"{number:.7g}" for number in predictions[node]]
        else:
            pairs = zip(predictions[node], shares[node], strict=True)
            parts = [f"{label} ({share:.0%})" for label, share in pairs]
        return f"{', '.join(parts)}  [weight {weights[node]:.7g}]"

    lines = []
    waiting = [(0, 0, "")]
    while waiting:
        node, depth, condition = waiting.pop()
        line = "|   " * (depth - 1) + condition
        left = left_children[node]
        if left < 0 or depth == max_depth:
            ending = outcome(node) + (" ..." if left >= 0 else "")
            lines.append(f"{line}: {ending}" if depth else ending)
            continue
        if depth:
            lines.append(line)
        sides = tree.describe(node)
        waiting += [(left + 1, depth + 1, sides[1]), (left, depth + 1, sides[0])]
    return "\n".join(map(printable, lines))
