"""The kinds of model that `train` makes: their estimators, their options, and how each trains."""

from argparse import Namespace
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

import fastml
from fastml._errors import ParameterError
from fastml.cli.arguments import PARAMETERS
from fastml.cli.console import shows_progress
from fastml.cli.linear import choose_penalty, train_with_offset
from fastml.cli.model import Model
from fastml.cli.rows import Examples


def _train(model: Model, rows: Examples) -> None:
    model.train(rows.X, rows.y, rows.weights)


def _train_by_group(model: Model, rows: Examples) -> None:
    model.train(rows.X, rows.y, rows.weights, rows.groups)


def _no_penalty(options: Namespace) -> dict[str, Any]:
    return {"alpha": 0.0, "power": 1.5}


def _grid_of_penalties(options: Namespace) -> dict[str, Any]:
    ratio = getattr(options, "l1_ratio", 0.0)
    return {
        "penalty_factor": "std",
        "alphas": 100 if ratio else np.logspace(-6, 3, 46).tolist(),
        "l1_ratio": ratio,
        "Cs": 17,
        "l1_ratios": [ratio],
        "scoring": "neg_log_loss",
    }


class Kind(NamedTuple):
    """A row of `KINDS`."""

    regressor: str
    classifier: str | None = None
    train: Callable[[Model, Examples], None] = _train_by_group
    # Whether its out-of-bag predictions give a fair score, so that no further model is needed.
    is_bagged: bool = False
    takes: tuple[str, ...] = ()  # of the options in `_ONLY_FOR`
    needs: str = ""  # options that must be given, each with a word for its value
    # Parameters that differ from the estimator's defaults; it gets those that it has.
    settings: Callable[[Namespace], dict[str, Any]] = lambda options: {}
    replaces: tuple[str, ...] = ()  # parameters whose options `settings` has used up


_FAMILY = Kind("", train=train_with_offset, takes=("--family", "--offset"), settings=_no_penalty)
# By the words that ask for each. Where several variants are asked for, the first refuses the rest.
KINDS = {
    # Its stages have few trees, so its out-of-bag predictions are noisier than its real ones.
    "auto": Kind("AutoForestRegressor", "AutoForestClassifier"),
    "forest": Kind("RandomForestRegressor", "RandomForestClassifier", is_bagged=True),
    "quantile": Kind("QuantileForestRegressor", is_bagged=True),
    "survival": Kind(
        "RandomSurvivalForest",
        is_bagged=True,
        takes=("--event",),
        needs="--target TIME and --event COLUMN",
    ),
    "extra-trees": Kind("ExtraTreesRegressor", "ExtraTreesClassifier", _train),
    # It chooses its trees by their out-of-bag rows, so those would flatter it.
    "selection": Kind("SelectionForestRegressor", "SelectionForestClassifier"),
    "tree": Kind("DecisionTreeRegressor", "DecisionTreeClassifier", _train),
    "linear": Kind("LinearRegression", "LogisticRegression", _train),
    "linear --family poisson": _FAMILY._replace(regressor="PoissonRegressor"),
    "linear --family gamma": _FAMILY._replace(regressor="GammaRegressor"),
    "linear --family tweedie": _FAMILY._replace(regressor="TweedieRegressor"),
    "linear --absorb": Kind("LinearRegression", train=_train, takes=("--absorb",)),
    "linear --alpha auto": Kind(
        "ElasticNetCV",
        "LogisticRegressionCV",
        choose_penalty,
        takes=("--alpha auto",),
        settings=_grid_of_penalties,
        replaces=("alpha", "l1_ratio"),
    ),
}
# The options that no estimator has as a parameter, and where each belongs.
_ONLY_FOR = {
    "--event": "a survival forest",
    "--family": "a linear model",
    "--offset": "a linear model, and needs --family",
    "--absorb": "a linear model without --family",
    "--alpha auto": "a linear model without --family or --absorb",
}


def _is_given(options: Namespace, option: str) -> bool:
    name, _, wanted = option.removeprefix("--").partition(" ")
    value = getattr(options, name, None)
    return value == wanted if wanted else bool(value)


def refuse_other_options(options: Namespace, taken: Collection[str]) -> None:
    """Refuse an option that belongs to another kind of model."""
    for option, owner in _ONLY_FOR.items():
        if option not in taken and _is_given(options, option):
            raise ParameterError(f"{option} applies only to {owner}")


def choose_kind(options: Namespace) -> tuple[str, Kind]:
    """Return the kind that the options ask for, with its name; refuse those that do not fit it."""
    asked = [
        name
        for name in KINDS
        if name.startswith(f"{options.kind} ") and _is_given(options, name.partition(" ")[2])
    ]
    name = asked[0] if asked else options.kind
    kind = KINDS[name]
    what = _describe(name, "model")
    what = ("an " if what[0] in "aeiou" else "a ") + what
    refuse_other_options(options, kind.takes)
    _refuse_parameters(options, kind, [kind.regressor, kind.classifier], what)
    if not all(_is_given(options, word) for word in kind.needs.split() if word[0] == "-"):
        raise ParameterError(f"{what} needs {kind.needs}")
    if options.task == "classification" and not kind.classifier:
        raise ParameterError(f"{what} predicts numbers, not classes")
    return name, kind


def _describe(name: str, noun: str) -> str:
    word, _, option = name.partition(" ")
    return f"{word} {noun}" + f" with {option}" * bool(option)


def _refuse_parameters(
    options: Namespace, kind: Kind, class_names: list[str | None], what: str
) -> None:
    known = {"random_state", "n_jobs", *kind.replaces}
    for class_name in filter(None, class_names):
        known.update(getattr(fastml, class_name)().get_params())
    for name, (option, _, _) in PARAMETERS.items():
        if name in options and name not in known:
            raise ParameterError(f"{option} does not apply to {what}")


def make_model(name: str, options: Namespace, task: str, absorbed: list[str]) -> Model:
    """Return an untrained estimator of this kind, with the parameters that the options give."""
    kind = KINDS[name]
    class_name = kind.classifier if task == "classification" else kind.regressor
    _refuse_parameters(options, kind, [class_name], _describe(name, task))
    settings = {
        "random_state": 0,
        "missing": "impute",
        "oob_score": kind.is_bagged,
        "verbose": shows_progress(),
        "absorb": absorbed or None,
        **kind.settings(options),
    }
    given = (PARAMETERS.keys() & vars(options).keys()).difference(kind.replaces)
    settings |= {parameter: getattr(options, parameter) for parameter in given}
    return set_known(getattr(fastml, str(class_name))(), **settings)


def set_known(model: Model, **settings: Any) -> Model:
    """Set those of the parameters that the model has."""
    known = model.get_params()
    return model.set_params(**{name: value for name, value in settings.items() if name in known})
