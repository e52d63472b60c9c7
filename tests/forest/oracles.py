"""Plain NumPy versions of the forest kernels. The tests check against them; bench/ times them."""

from itertools import combinations

import numpy as np


def bootstrap_counts(random, n_rows):
    return np.bincount(random.integers(n_rows, size=n_rows), minlength=n_rows)


def ranks(column):
    """0 for a missing value, and from 1 upwards for the others in order."""
    present = ~np.isnan(column)
    result = np.zeros(len(column), np.int64)
    result[present] = np.unique(column[present], return_inverse=True)[1] + 1
    return result


def indicators(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


def weighted_median(values, weights):
    """The middle of the values that minimise the absolute error."""
    errors = np.abs(values[:, None] - values) @ weights
    best = values[errors <= errors.min() * (1 + 1e-12)]
    return (best.min() + best.max()) / 2


def least_absolute_error(values, weights):
    return (np.abs(values[:, None] - values) @ weights).min()


def hazards(times, events, weights, grid):
    """The share of those at risk whose event is at each time of the grid."""
    at_risk = (times >= grid[:, None]) @ weights
    return ((times == grid[:, None]) & events) @ weights / np.where(at_risk, at_risk, 1)


def log_rank_scores(times, events, weights):
    grid = np.unique(times)
    return events - (times[:, None] >= grid) @ hazards(times, events, weights, grid)


def concordance(times, events, risks, weights):
    is_first = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = (is_first & events[:, None]) * np.outer(weights, weights)
    return (pairs * (1 + np.sign(risks[:, None] - risks))).sum() / 2 / pairs.sum()


def loss(targets, weights, criterion):
    """Weight × impurity of rows × channels; classes are given as indicators."""
    if criterion == "absolute_error":
        return least_absolute_error(targets[:, 0], weights)
    mean = np.average(targets, axis=0, weights=weights)
    if criterion in ("gini", "squared_error"):
        return (weights @ (targets - mean) ** 2).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = np.where(targets > 0, targets * np.log(targets / mean), 0)
    return (weights @ terms).sum()


def split_loss(goes_left, targets, weights, criterion):
    return sum(loss(targets[side], weights[side], criterion) for side in (goes_left, ~goes_left))


def candidate_splits(column, is_category):
    """Yield every way to divide the rows by one column, as masks of the left side."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if is_category:
        sizes = range(1, len(values) + 1)
        sides = (np.isin(column, part) for size in sizes for part in combinations(values, size))
    else:
        sides = (column <= value for value in values)
    for side in sides:
        yield side
        yield side | missing


def least_split_loss(X, targets, weights, criterion, min_samples_leaf=1, is_category=False):
    """The loss of the best split by brute force, or None if there is no split."""
    losses = [
        split_loss(side, targets, weights, criterion)
        for column in X.T
        for side in candidate_splits(column, is_category)
        if min(side.sum(), (~side).sum()) >= min_samples_leaf
        and (criterion != "poisson" or min(targets[side].sum(), targets[~side].sum()) > 0)
    ]
    return min(losses, default=None)


def best_split(X, y):
    """The squared-error split of a node as (feature, threshold), all features at once."""
    order = X.argsort(axis=0)
    values = np.take_along_axis(X, order, axis=0)
    left_sums = np.cumsum((y - y.mean())[order], axis=0)[:-1]
    n_left = np.arange(1, len(y))[:, None]
    gains = np.where(values[1:] > values[:-1], left_sums**2 / (n_left * (len(y) - n_left)), -1)
    row, feature = np.unravel_index(gains.argmax(), gains.shape)
    if gains[row, feature] < 0:
        return None
    return feature, (values[row, feature] + values[row + 1, feature]) / 2


def grow_tree(X, y, min_samples_split=2, draw_features=None):
    """An exact regression tree, as the arrays (left child, feature, threshold, value).

    Given `draw_features`, each split chooses among the columns that it returns.
    """
    everything = np.arange(X.shape[1])
    nodes, waiting = [None], [(0, np.arange(len(y)))]
    while waiting:
        node, rows = waiting.pop()
        targets = y[rows]
        can_split = len(rows) >= min_samples_split and targets.min() < targets.max()
        split = None
        if can_split:
            features = everything if draw_features is None else draw_features()
            split = best_split(X[rows] if draw_features is None else X[rows][:, features], targets)
        if split is None:
            nodes[node] = (-1, 0, 0.0, targets.mean())
            continue
        goes_left = X[rows, features[split[0]]] <= split[1]
        nodes[node] = (len(nodes), features[split[0]], split[1], 0.0)
        waiting += [(len(nodes), rows[goes_left]), (len(nodes) + 1, rows[~goes_left])]
        nodes += [None, None]
    return tuple(map(np.array, zip(*nodes, strict=True)))


def walk(left_children, features, thresholds, X, missing_go_left=None):
    """Each row's leaf in a tree of numeric splits, a level at a time."""
    nodes, rows = np.zeros(len(X), np.int64), np.arange(len(X))
    while len(rows := rows[left_children[nodes[rows]] >= 0]):
        at = nodes[rows]
        x = X[rows, features[at]]
        goes_right = x > thresholds[at]
        if missing_go_left is not None:
            goes_right |= np.isnan(x) & ~missing_go_left[at]
        nodes[rows] = left_children[at] + goes_right
    return nodes


def out_of_bag_mask(samples, n_rows):
    """Trees × rows: whether a tree's sample lacks a row."""
    return np.array([np.bincount(sample, minlength=n_rows) == 0 for sample in samples])


def selection_counts(errors, samples):
    """Given trees × rows errors, return each tree's count and the order that breaks ties."""
    is_out = out_of_bag_mask(samples, errors.shape[1])
    means = [
        row[out].mean() if out.any() else np.inf for row, out in zip(errors, is_out, strict=True)
    ]
    order = np.argsort(means, kind="stable")
    winners = order[np.where(is_out, errors, np.inf)[order].argmin(axis=0)]
    return np.bincount(winners[is_out.any(axis=0)], minlength=len(errors)), order
