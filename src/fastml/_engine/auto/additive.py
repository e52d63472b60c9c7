"""The additive start: cross-fitted ridge regression on a smooth function of each column.

Trees are slow to learn many small, smooth effects. Each column's function is constant within fine
bins, so it is one more tree, and stays level beyond the range of the training rows.
"""

from dataclasses import replace

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.auto.bins import balanced_shape, category_tree, number_tree
from fastml._engine.auto.objective import Objective
from fastml._engine.auto.part import Part
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.factor import factor_matrix, solve_factored
from fastml._engine.trees import TrainingSet, Tree
from fastml._engine.trees.leaf_index import find_leaves_by_tree
from fastml._threads import row_blocks

MOST_COLUMNS = 400
_MOST_TERMS = 240  # bends and levels stop here
_MOST_ROWS = 8000
_N_BINS = 128
_N_FOLDS = 4
_RIDGES = (3.0, 30.0, 300.0, 3000.0)  # in rows
# A term's scale sets its penalty: a standardised column has 1.
_BEND_SCALE = 0.3
_LEVEL_SCALE = 2.0
_FEWEST_LEVEL_ROWS = 3


def fit_start(
    data: TrainingSet, objective: Objective, units: np.ndarray, seed: int, n_jobs: int | None
) -> Part | None:
    """Return the start, if the table suits one. The rows of a unit stay in one fold."""
    if not isinstance(data.matrix, np.ndarray) or data.schema.n_features > MOST_COLUMNS:
        return None
    if units.max() < 2 * _N_FOLDS:
        return None
    random = np.random.Generator(np.random.PCG64(seed))
    folds = random.permutation(units.max() + 1)[units] % _N_FOLDS
    rows = np.flatnonzero(random.random(data.n_rows) * data.n_rows < _MOST_ROWS)
    rows = rows[folds[rows].argsort(kind="stable")]
    sample, weights = data.matrix[rows], objective.weights[rows]
    trees, terms = _describe_columns(data.schema, sample)
    if not trees:
        return None
    walker = core.Walker(trees, np.ones(len(trees)), 1)
    reached = find_leaves_by_tree(walker, len(trees), sample, n_jobs)

    ends = np.cumsum([len(table) for table in terms])
    design = np.empty((ends[-1], len(rows)))
    for at, (tree, table) in enumerate(zip(trees, terms, strict=True)):
        node_weights = np.bincount(reached[at], weights, tree.node_count)
        table -= np.einsum("tn,n->t", table, node_weights / node_weights.sum())[:, None]
        table.take(reached[at], axis=1, out=design[ends[at] - len(table) : ends[at]], mode="clip")
        trees[at] = replace(tree, leaf_weights=node_weights[tree.is_leaf] + 1e-9)
    base = objective.predictions(objective.base[None])
    steps = objective.targets[rows] - base  # divided below, it is one Newton step from the base
    if objective.is_logit:
        steps /= base * (1 - base) if steps.shape[1] == 1 else base
    ridge, by_fold = _cross_fit(design.T, steps, weights, folds[rows], n_jobs)

    # For each column, nodes × folds × outputs.
    effects = [
        np.einsum("tn,fkt->nfk", table, by_fold[:, :, end - len(table) : end])
        for table, end in zip(terms, ends, strict=True)
    ]
    held_out = np.zeros(objective.targets.shape)
    for block in (slice(*bounds) for bounds in row_blocks(data.n_rows, 1 << 15)):
        leaves = find_leaves_by_tree(walker, len(trees), data.matrix[block], n_jobs)
        for effect, nodes in zip(effects, leaves * _N_FOLDS + folds[block], strict=True):
            held_out[block] += effect.reshape(-1, effect.shape[2]).take(nodes, axis=0)
    return Part(
        trees, np.concatenate(effects).mean(axis=1), held_out, np.zeros_like(held_out), ridge
    )


def _describe_columns(schema: Schema, sample: np.ndarray) -> tuple[list[Tree], list[np.ndarray]]:
    """Return a tree for each column that varies, and its terms × nodes table."""
    counts, trees, terms = schema.level_counts, [], []
    spare = max(_MOST_TERMS - len(counts), 0)
    n_bends = 3 if 3 * np.count_nonzero(counts == 0) <= spare // 2 else 0
    most_levels = 1 + spare // (1 + n_bends // 3) // max(int(np.sum(counts > 0)), 1)
    for feature, cells in enumerate(sample.T):
        if counts[feature]:
            sizes = np.bincount(np.where(cells == cells, cells + 1, 0).astype(np.intp))
            commonest = (-sizes).argsort(kind="stable")[:most_levels]
            codes = commonest[sizes[commonest] >= _FEWEST_LEVEL_ROWS] - 1
            if not len(codes) or sizes.max() == len(cells):
                continue
            trees.append(category_tree(schema, feature, codes))
            table = _LEVEL_SCALE * np.eye(len(codes), len(codes) + 1, 1)
        else:
            ordered = np.sort(cells[np.isfinite(cells)]).astype(np.float64)
            if not len(ordered) or ordered[0] == ordered[-1]:
                continue
            centres, table = _number_terms(ordered, n_bends, has_gaps=len(ordered) < len(cells))
            trees.append(number_tree(schema, feature, centres))
        terms.append(table[:, balanced_shape(table.shape[1]).first])
    return trees, terms


def _number_terms(
    ordered: np.ndarray, n_bends: int, *, has_gaps: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres of a column's bins, and terms × bins, with the gaps' bin last."""
    quantiles = ordered[(np.arange(1, 2 * _N_BINS, 2) * len(ordered)) // (2 * _N_BINS)]
    if quantiles[0] == quantiles[-1]:  # a rare flag
        quantiles[[0, -1]] = ordered[[0, -1]]
    is_first = np.append(True, quantiles[1:] > quantiles[:-1])
    line = quantiles / np.abs(quantiles[[0, -1]]).max()
    line -= line.mean()
    line /= max(np.sqrt(np.mean(line * line)), 1e-300)
    knots = {line[k * _N_BINS // (n_bends + 1)] for k in range(1, n_bends + 1)}
    bends = [_BEND_SCALE * np.abs(line - knot) for knot in sorted(knots - {line[0], line[-1]})]
    curves = np.array([line, *bends])
    table = np.zeros((len(curves) + has_gaps, np.count_nonzero(is_first) + 1))
    table[: len(curves), :-1] = (curves - curves.mean(axis=1, keepdims=True))[:, is_first]
    table[len(curves) :, -1] = 1
    return quantiles[is_first], table


def _cross_fit(
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    n_jobs: int | None,
) -> tuple[float, np.ndarray]:
    """Return the best ridge, and folds × outputs × terms coefficients, each without its fold."""
    width, bounds = design.shape[1], folds.searchsorted(np.arange(_N_FOLDS + 1))
    encoding, layout = Encoding(Schema(width)), Layout(0, width)
    products = np.zeros((_N_FOLDS, *[width + 1 + targets.shape[1]] * 2))
    for out, rows in zip(products, map(slice, bounds, bounds[1:]), strict=True):
        if rows.start < rows.stop:
            fold = Design(design[rows], encoding, layout, targets[rows], weights[rows], n_jobs)
            out[:] = fold.products(np.zeros(len(out)))
            core.mirror_upper(out)
    grams, linears = products[:, :width, :width], products[:, width + 1 :, :width]
    others = list(zip(grams.sum(axis=0) - grams, linears.sum(axis=0) - linears, strict=True))
    fits: list[tuple[float, float, np.ndarray]] = []
    for ridge in _RIDGES:
        fit = np.array([solve_factored(factor_matrix(gram, ridge)[0], b) for gram, b in others])
        errors = np.einsum("fkt,fkt", np.einsum("fks,fst->fkt", fit, grams) - 2 * linears, fit)
        if fits and errors > fits[-1][0]:
            break
        fits.append((errors, ridge, fit))
    return fits[-1][1:]
