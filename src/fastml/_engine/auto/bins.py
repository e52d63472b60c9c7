"""Balanced trees that sort one column into bins, so that an additive model is made of trees."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fastml._data import Schema
from fastml._dispatch import core
from fastml._engine.trees import Outputs, Tree
from fastml._engine.trees.tree import (
    FLAG_BITS,
    LEVEL_BITSET,
    LEVEL_LIST,
    MAX_BITSET_LEVELS,
    MISSING_GOES_RIGHT,
)


class Shape(NamedTuple):
    """Each node of a tree covers the bins from `first` up to `end`."""

    links: np.ndarray
    first: np.ndarray
    end: np.ndarray
    middles: np.ndarray  # for each split, the first bin on its right


@cache
def balanced_shape(n_bins: int) -> Shape:
    ranges, links, middles = [(0, n_bins)], [], []
    for node, (first, end) in enumerate(ranges):  # which grows meanwhile
        links.append((len(ranges) - node) << FLAG_BITS if end - first > 1 else 0)
        if links[-1]:
            middles.append((first + end) // 2)
            ranges += [(first, middles[-1]), (middles[-1], end)]
    firsts, ends = np.array(ranges).T
    return Shape(np.array(links, np.uint32), firsts, ends, np.array(middles))


def number_tree(schema: Schema, feature: int, centres: np.ndarray) -> Tree:
    """A value goes to the bin of the nearest centre, and a gap to one more bin after those."""
    shape, gap_bin = balanced_shape(len(centres) + 1), len(centres)
    edges = np.append(centres[:-1] / 2 + centres[1:] / 2, np.inf)
    flags = MISSING_GOES_RIGHT * (shape.end[shape.links > 0] > gap_bin)
    return _tree(schema, feature, shape, edges[shape.middles - 1], flags, np.empty(0, np.uint32))


def category_tree(schema: Schema, feature: int, codes: np.ndarray) -> Tree:
    """Each code has a bin, from 1 on, and -1 stands for a gap. Every other level is in bin 0."""
    shape, n_levels = balanced_shape(len(codes) + 1), schema.level_counts[feature]
    bins = np.arange(1, len(codes) + 1)
    goes_right = (shape.middles[:, None] <= bins) & (bins < shape.end[shape.links > 0, None])
    flags = np.where(goes_right[:, codes < 0].any(axis=1), MISSING_GOES_RIGHT, 0)
    goes_right, codes = goes_right[:, codes >= 0], codes[codes >= 0]
    if n_levels <= MAX_BITSET_LEVELS:
        bits = np.zeros((len(goes_right), (n_levels + 31) & -32), bool)
        bits[:, codes] = goes_right
        words = np.packbits(bits, axis=1, bitorder="little").view("<u4")
        starts = np.arange(len(words)) * words.shape[1]
        return _tree(schema, feature, shape, starts, flags | LEVEL_BITSET, words.ravel())
    lists = [[row.sum() + 1, *np.sort(codes[row]), 2**32 - 1] for row in goes_right]
    starts = np.cumsum([0, *map(len, lists[:-1])])
    words = np.concatenate(lists).astype(np.uint32)
    return _tree(schema, feature, shape, starts, flags | LEVEL_LIST, words)


def _tree(
    schema: Schema,
    feature: int,
    shape: Shape,
    payloads: np.ndarray,
    flags: np.ndarray,
    words: np.ndarray,
) -> Tree:
    nodes, is_split = np.zeros(len(shape.links), core.NODE), shape.links > 0
    nodes["feature"], nodes["link"] = np.where(is_split, feature, -1), shape.links
    nodes["payload"][is_split] = payloads
    nodes["link"][is_split] |= flags.astype(np.uint32)
    weights, gains = np.ones(len(payloads) + 1), np.zeros(len(payloads), np.float32)
    return Tree(nodes, weights, gains, np.empty(0), words, 1.0, 1.0, schema, Outputs(1))
