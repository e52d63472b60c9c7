"""The jobs. "quick" cases are in both tables; "unseen" ones were added after tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import datasets as data
from bench.datasets import numeric, r_numbers, standardised


@dataclass(frozen=True)
class ForestCase:
    name: str
    load: Callable
    n_trees: int = 100  # 0 for one exact tree on all the rows
    thirds: bool = False  # a regression on p/3 features with leaves of 5, rather than the defaults
    max_depth: int | None = None
    weighted: bool = False
    group: str = "full"


@dataclass(frozen=True)
class LinearCase:
    name: str
    load: Callable
    model: str  # "least squares", "ridge", "elastic net", "logistic", "gd" or "sgd epoch"
    group: str = "full"
    alpha: float = 0.01  # of an elastic net


ames, diamonds, flights = map(numeric, (data.ames, data.diamonds, data.flights))
synthetic = data.classification(250_000, 28)
grants = r_numbers("modeldata", "grants_other", "class", classes=True)
military = r_numbers("openintro", "military", "branch", classes=True)
hotels = ("modeldata", "hotel_rates", "avg_price_per_room", ["arrival_date"])
leaves = ("modeldata", "leaf_id_flavia", "species")
mortgages = ("causaldata", "mortgages", "home_ownership")

FORESTS = [
    ForestCase("digits", data.digits, group="quick"),
    ForestCase("MNIST 5k", data.mnist, group="quick"),
    ForestCase("ames, p/3", ames, thirds=True, group="quick"),
    ForestCase("diamonds, p/3", diamonds, thirds=True, group="quick"),
    ForestCase("flights", flights, 20, group="quick"),
    ForestCase("synthetic", synthetic, 20, group="quick"),
    ForestCase("125 rows", data.classification(125, 10)),
    ForestCase("ames", ames),
    ForestCase("diamonds", diamonds, 40),
    ForestCase("Friedman, p/3", data.friedman(125_000, 20), 20, thirds=True),
    ForestCase("one feature", data.wave(100_000), 20),
    ForestCase("5,000 features", data.classification(2500, 5000), 40),
    ForestCase("grants, mostly binary", grants, 40),
    ForestCase("military, few-valued", military, 10),
    ForestCase("100 classes", data.classification(50_000, 20, 100), 10),
    ForestCase("synthetic, depth 6", synthetic, 40, max_depth=6),
    ForestCase("diamonds, weighted", diamonds, 40, thirds=True, weighted=True),
    ForestCase("flights, gaps", data.flights_with_gaps, 20),
    ForestCase("flights, raw frame", data.flights, 20),
    ForestCase("tweets, sparse", data.tweets, 20),
    ForestCase("5 million rows", data.classification(6_250_000, 10), 2),
    ForestCase("tree: digits", data.digits, 0),
    ForestCase("tree: diamonds", diamonds, 0),
    ForestCase("tree: flights", flights, 0),
    ForestCase("tree: synthetic", data.classification(100_000, 28), 0),
    *(
        ForestCase(name, r_numbers(*table, classes=has_classes), n_trees, group="unseen")
        for name, table, has_classes, n_trees in [
            ("computing jobs", ("modeldata", "hpc_data", "class"), True, 100),
            ("meat spectra", ("modeldata", "meats", "fat", ["water", "protein"]), False, 100),
            ("speech", ("modeldata", "pd_speech", "class"), True, 100),
            ("caravans", ("ISLR", "Caravan", "Purchase"), True, 100),
            ("leaves", leaves, True, 100),
            ("hotels", hotels, False, 40),
            ("wages", ("stevedata", "gss_wages", "realrinc"), False, 40),
            ("mortgages", mortgages, True, 20),
        ]
    ),
    ForestCase("hotels, raw frame", partial(data.r_table, *hotels), 40, group="unseen"),
]

tall, tall_classes = data.linear(1_000_000, 48), data.linear(1_000_000, 48, 2)
small = data.linear(100, 5)

LINEAR = [
    LinearCase("least squares, tall", tall, "least squares", "quick"),
    LinearCase("ridge, tall", tall, "ridge"),
    LinearCase("elastic net, tall", tall, "elastic net", "quick"),
    LinearCase("logistic, tall", tall_classes, "logistic", "quick"),
    LinearCase("descent, tall", tall, "gd"),
    LinearCase("SGD epoch, tall", tall, "sgd epoch"),
    LinearCase("least squares, diamonds", diamonds, "least squares"),
    LinearCase("ridge, 1,000 features", data.linear(20_000, 1000), "ridge"),
    LinearCase("elastic net, ames", standardised(ames), "elastic net"),
    LinearCase("elastic net, wide", data.linear(500, 5000), "elastic net", alpha=5.0),
    LinearCase("elastic net, wide, weak penalty", data.linear(500, 5000), "elastic net"),
    LinearCase("logistic, flights", standardised(flights), "logistic"),
    LinearCase("logistic, 5 classes", data.linear(100_000, 30, 5), "logistic"),
    LinearCase("logistic, digits", standardised(data.digits), "logistic"),
    LinearCase("logistic, tweets", data.tweets, "logistic"),
    LinearCase("least squares, 100 rows", small, "least squares"),
    LinearCase("ridge, 100 rows", small, "ridge"),
    LinearCase("elastic net, 100 rows", small, "elastic net"),
    LinearCase("logistic, 100 rows", data.linear(100, 5, 2), "logistic"),
    *(
        LinearCase(
            f"{model}, {name}",
            standardised(r_numbers(*table, classes=model == "logistic")),
            model,
            "unseen",
        )
        for model, name, table in [
            ("least squares", "wages", ("stevedata", "gss_wages", "realrinc")),
            ("elastic net", "hotels", hotels),
            ("logistic", "mortgages", mortgages),
            ("logistic", "caravans", ("ISLR", "Caravan", "Purchase")),
            ("logistic", "leaves", leaves),
        ]
    ),
]
