"""The jobs, in groups. Only "real" ones make the headline means.

A forest has fewer than 100 trees where the fastest peer would need much over half a second.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import pandas as pd

from bench import datasets as data
from bench.datasets import numeric, standardised
from bench.race.fresh import FRESH_TABLES

GROUPS = ("real", "fresh", "stress", "aside")


@dataclass(frozen=True)
class ForestCase:
    name: str
    load: Callable  # a table that loads as a frame is raced both as it is and as an array
    n_trees: int  # 0 for one exact tree
    group: str = "stress"
    settings: dict = field(default_factory=dict)  # where they are not scikit-learn's defaults
    weighted: bool = False


@dataclass(frozen=True)
class LinearCase:
    name: str
    load: Callable
    model: str  # "least squares", "ridge", "elastic net", "logistic", "gd" or "sgd epoch"
    group: str = "stress"
    alpha: float = 0.01  # of an elastic net


@cache
def r_frame(source, target, has_classes, dropped=""):
    X, y = data.r_table(*source.split("/"), target, dropped.split())
    return X, pd.factorize(y, sort=True)[0] if has_classes else y.astype(float)


def r_numbers(*table):
    return numeric(partial(r_frame, *table))


def named(tables, group):
    return [(row[0].split("/")[1], partial(r_frame, *row[:4]), *row[4:], group) for row in tables]


_RATINGS = " ".join(f"r{share}" for share in range(1, 11))
# The columns are as in FRESH_TABLES.
REAL_TABLES = [
    ("modeldata/hpc_data", "class", True, "", 100, "logistic"),
    ("modeldata/credit_data", "Status", True, "", 100, "logistic"),
    ("modeldata/mlc_churn", "churn", True, "", 100, "logistic"),
    ("modeldata/lending_club", "Class", True, "", 100, "logistic"),
    ("ISLR/Caravan", "Purchase", True, "", 100, "logistic"),
    ("DAAG/nassCDS", "dead", True, "injSeverity caseid", 100, "logistic"),
    ("stevedata/TV16", "votetrump", True, "uid", 30, "logistic"),
    ("causaldata/mortgages", "home_ownership", True, "", 20, "logistic"),
    ("modeldata/concrete", "compressive_strength", False, "", 100, "ridge"),
    ("Ecdat/Computers", "price", False, "", 100, "elastic net"),
    ("modeldata/deliveries", "time_to_delivery", False, "", 40, "ridge"),
    ("modeldata/hotel_rates", "avg_price_per_room", False, "arrival_date", 40, "elastic net"),
    ("stevedata/gss_wages", "realrinc", False, "", 30, "least squares"),
    ("ggplot2movies/movies", "rating", False, f"title {_RATINGS}", 20, "elastic net"),
    ("AER/Fertility", "work", False, "", 20, "ridge"),
]
flights = cache(data.flights)
TABLES = [
    *named(REAL_TABLES, "real"),
    ("ames", data.ames, 60, "elastic net", "real"),
    ("diamonds", data.diamonds, 20, "least squares", "real"),
    ("flights", flights, 10, "logistic", "real"),
    *named(FRESH_TABLES, "fresh"),
]

diamonds, tweets = numeric(data.diamonds), cache(data.tweets)
synthetic = data.classification(100_000, 28)
shallow, thirds = {"max_depth": 6}, {"max_features": 3, "min_samples_leaf": 5}

FORESTS = [
    *(ForestCase(name, load, n_trees, group) for name, load, n_trees, _, group in TABLES),
    ForestCase("flights, depth 6", numeric(flights), 20, settings=shallow),
    ForestCase("generated, depth 6", synthetic, 20, settings=shallow),
    ForestCase("tweets, sparse", tweets, 20),
    ForestCase("generated, very large trees", data.friedman(500_000, 10), 2),
    # Peers that bin a feature into 256 grow no more leaves than that, and score better for it.
    ForestCase("one feature, 256 leaves", data.wave(100_000), 20, settings={"max_leaf_nodes": 256}),
    ForestCase("diamonds, leaves of 5", diamonds, 40, settings=thirds),
    ForestCase("diamonds, weighted", diamonds, 20, settings=thirds, weighted=True),
    ForestCase("military", r_numbers("openintro/military", "branch", True), 4),
    ForestCase("digits", data.digits, 100),
    ForestCase("MNIST 5k", data.mnist, 40),
    ForestCase("grants, mostly binary", r_numbers("modeldata/grants_other", "class", True), 20),
    ForestCase("generated", synthetic, 10),
    ForestCase("generated, 100 rows", data.classification(125, 10), 100),
    ForestCase("generated, 100 classes", data.classification(50_000, 20, 100), 10),
    ForestCase("generated, 5,000 features", data.classification(2500, 5000), 40),
    ForestCase("one exact tree, digits", data.digits, 0, "aside"),
    ForestCase("one exact tree, diamonds", diamonds, 0, "aside"),
    ForestCase("one exact tree, generated", data.classification(40_000, 28), 0, "aside"),
]

tall, wide, small = cache(data.linear(400_000, 48)), data.linear(500, 5000), data.linear(100, 5)

LINEAR = [
    *(
        LinearCase(f"{model}, {name}", standardised(numeric(load)), model, group)
        for name, load, _, model, group in TABLES
    ),
    LinearCase("least squares, tall", tall, "least squares"),
    LinearCase("ridge, tall", tall, "ridge"),
    LinearCase("elastic net, tall", tall, "elastic net"),
    LinearCase("logistic, tall", data.linear(400_000, 48, 2), "logistic"),
    LinearCase("SGD epoch, tall", tall, "sgd epoch"),
    LinearCase("ridge, 1,000 features", data.linear(20_000, 1000), "ridge"),
    LinearCase("elastic net, wide, strong penalty", wide, "elastic net", alpha=5.0),
    LinearCase("elastic net, wide, weak penalty", data.linear(200, 2000), "elastic net"),
    LinearCase("logistic, 5 classes", data.linear(100_000, 30, 5), "logistic"),
    LinearCase("logistic, digits", standardised(data.digits), "logistic"),
    LinearCase("logistic, sparse tweets", tweets, "logistic"),
    # The first repeats "least squares, tall" for the peers; the others time little but overhead.
    LinearCase("least squares by descent, tall", tall, "gd", "aside"),
    LinearCase("least squares, 100 rows", small, "least squares", "aside"),
    LinearCase("ridge, 100 rows", small, "ridge", "aside"),
    LinearCase("elastic net, 100 rows", small, "elastic net", "aside"),
    LinearCase("logistic, 100 rows", data.linear(100, 5, 2), "logistic", "aside"),
]
CASES = {"forests": FORESTS, "linear": LINEAR}
