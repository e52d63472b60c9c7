"""The command line's grammar."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from fastml import __version__
from fastml._errors import ParameterError

# kinds.py says what each is.
KIND_NAMES = (
    "auto",
    "linear",
    "forest",
    "extra-trees",
    "tree",
    "selection",
    "quantile",
    "survival",
)
FAMILIES = ("poisson", "gamma", "tweedie")
_EXAMPLES = """examples:
  fastml train auto sales.csv --target churned -o churn.fastml
  fastml predict churn.fastml new.csv
  fastml predict cars.fastml km=100000"""


def _setting(text: str) -> int | float | str | None:
    """Read a parameter that may be a count, a share or a word; the estimator checks it."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return None if text.lower() in ("none", "all") else text


# Each estimator parameter that has an option: the option, its type (or the value that the bare
# option sets) and its help.
TREE_PARAMETERS: dict[str, tuple[str, Any, str]] = {
    "n_estimators": ("--trees", int, "number of trees (100)"),
    "max_depth": ("--max-depth", int, "deepest level of a tree (no limit)"),
    "max_features": ("--max-features", _setting, "columns tried: a count, a share, sqrt or log2"),
    "min_samples_leaf": ("--min-samples-leaf", _setting, "fewest rows in a leaf"),
    "min_samples_split": ("--min-samples-split", _setting, "fewest rows in a node that is split"),
    "max_leaf_nodes": ("--max-leaf-nodes", int, "most leaves in a tree"),
    "max_samples": ("--max-samples", _setting, "rows drawn for a tree: a count or a share"),
    "criterion": ("--criterion", str, "gini or entropy; squared_error, absolute_error or poisson"),
    "split_search": ("--split-search", str, "exact tries every cut"),
}
LINEAR_PARAMETERS: dict[str, tuple[str, Any, str]] = {
    "solver": ("--solver", str, "auto, direct, gd or sgd"),
    "learning_rate": ("--learning-rate", _setting, "size of a descent step (auto)"),
    "max_iter": ("--max-iter", int, "most steps of descent"),
    "tol": ("--tol", float, "relative error at which descent stops"),
    "momentum": ("--momentum", _setting, "share of the last step that descent keeps"),
    "batch_size": ("--batch-size", int, "rows in a step of sgd"),
    "alpha": ("--alpha", _setting, "strength of the penalty in regression (0), or auto"),
    "power": ("--power", float, "of the tweedie family (1.5)"),
    "C": ("--C", float, "inverse strength of the penalty in classification (1)"),
    "l1_ratio": ("--l1-ratio", float, "0 for a ridge penalty, 1 for a lasso"),
    "loss": ("--loss", str, "squared_error or huber"),
    "positive": ("--positive", True, "keep coefficients at or above 0"),
    "fit_intercept": ("--no-intercept", False, "fit through the origin"),
    "standardize": ("--no-standardize", False, "descend on the columns as they are"),
}
COMMON_PARAMETERS: dict[str, tuple[str, Any, str]] = {
    "class_weight": ("--class-weight", str, "balanced gives rare classes equal weight"),
    "random_state": ("--seed", int, "seed of all random draws (0)"),
    "n_jobs": ("--jobs", int, "threads (all cores)"),
}
PARAMETERS = TREE_PARAMETERS | LINEAR_PARAMETERS | COMMON_PARAMETERS


def as_options(message: str) -> str:
    """Rewrite an estimator's complaint about its parameters in terms of the command's options."""
    for name, (option, kind, _) in PARAMETERS.items():
        if isinstance(kind, bool):
            message = re.sub(rf"\b{name}={kind}", option, message)
            message = re.sub(rf"\b{name}={not kind}", f"no {option}", message)
        else:
            message = re.sub(rf"(?<![\w-]){name}=", f"{option} ", message)
            message = re.sub(rf"^{name}\b" if name.isalpha() else rf"\b{name}\b", option, message)
    return message


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ParameterError(f"{message} (see {self.prog} --help)")


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="fastml",
        description="Train a random forest or a linear model on a table, and predict with it.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastml {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", required=True)
    for name, summary, add_options in [
        ("train", "train a model on a table", _add_train),
        ("predict", "predict for a table, or for typed values", _add_predict),
        ("evaluate", "score a model on a table that has the true values", _add_evaluate),
        ("show", "describe a saved model", _add_show),
        ("export", "write a saved model as ONNX", _add_export),
    ]:
        command = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + "."
        )
        add_options(command)
        command.add_argument("--json", action="store_true", help="write the result as JSON")
    options, extra = parser.parse_known_args(arguments)
    # argparse ends a list of positional arguments at the first option.
    while options.command == "predict" and extra and (extra[0] == "-" or extra[0][:1] != "-"):
        options.inputs.append(extra.pop(0))
    if extra:
        commands.choices[options.command].error(f"unrecognized arguments: {' '.join(extra)}")
    return options


def _add_train(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s KIND TABLE [-o MODEL] [options]"
    parser.add_argument("kind", choices=KIND_NAMES, help="the kind of model")
    parser.add_argument(
        "table", help="a CSV, TSV, xlsx, Parquet or ARFF file, or - for standard input"
    )
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the model to this file")
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict (the last)")
    parser.add_argument(
        "--event", metavar="COLUMN", help="for survival: 1 or yes where the time ended in the event"
    )
    parser.add_argument(
        "--task",
        choices=["regression", "classification"],
        help="by default, classification if the target is text or has two values",
    )
    parser.add_argument("--family", choices=FAMILIES, help="a linear model of counts or amounts")
    parser.add_argument("--offset", metavar="COLUMN", help="with --family, the log of exposure")
    parser.add_argument(
        "--groups", metavar="COLUMN", help="rows that share its value are held out together"
    )
    _add_weights(parser)
    _add_plot(parser)
    columns = parser.add_argument_group("columns (repeat an option, or list names with commas)")
    for option, summary in [
        ("--drop", "leave these out"),
        ("--use", "use these, though they look like identifiers"),
        ("--text", "read these as text, exactly as written"),
        ("--absorb", "in a linear regression, fit their levels as fixed effects"),
        ("--number", "read these as numbers, even with leading zeros"),
    ]:
        columns.add_argument(option, metavar="COLUMNS", action="append", default=[], help=summary)
    for title, parameters in [
        ("trees and forests", TREE_PARAMETERS),
        ("linear models", LINEAR_PARAMETERS),
        ("all models", COMMON_PARAMETERS),
    ]:
        group = parser.add_argument_group(title)
        for name, (option, kind, summary) in parameters.items():
            how: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS, "help": summary}
            if isinstance(kind, bool):
                group.add_argument(option, action="store_const", const=kind, **how)
            else:  # the parameter's name in Python works too
                spellings = dict.fromkeys([option, "--" + name.replace("_", "-")])
                group.add_argument(*spellings, type=kind, metavar="X", **how)
    _add_reading(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a saved model")
    parser.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="TABLE | NAME=VALUE",
        help="a table, - for standard input, or one row's values; with none, each is asked for",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file")
    parser.add_argument("--probabilities", action="store_true", help="add each class's probability")
    _add_threshold(parser)
    parser.add_argument(
        "--interval",
        nargs="?",
        const=0.95,
        type=_level,
        metavar="LEVEL",
        help="add bounds that hold the true value this often (0.95)",
    )
    parser.add_argument(
        "--keep",
        metavar="COLUMNS",
        action="append",
        default=[],
        help="copy these columns to the output",
    )
    parser.add_argument("--keep-all", action="store_true", help="copy every column to the output")
    parser.add_argument("--raw", action="store_true", help="do not escape text such as =1+1")
    _add_reading(parser)


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a saved model")
    parser.add_argument("table", help="a table, or - for standard input")
    parser.add_argument("--target", metavar="COLUMN", help="the true values (as in training)")
    parser.add_argument("--event", metavar="COLUMN", help="for survival (as in training)")
    _add_weights(parser)
    _add_threshold(parser)
    _add_plot(parser)
    _add_reading(parser)


def _add_show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a saved model")
    parser.add_argument("--depth", type=_count, default=3, help="levels of a tree to show (3)")
    _add_plot(parser)


def _add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a saved model")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the .onnx file")
    parser.add_argument(
        "--dtype",
        choices=["float64", "float32"],
        default="float64",
        help="the type of the numbers that it takes (float64)",
    )


def _add_weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="COLUMN", help="how much each row counts")


def _add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=_threshold,
        metavar="[CLASS=]P",
        help="predict this class (the second of two) where its probability is at least P",
    )


def _add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw a picture: .png, .svg or .pdf")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading (found from the file, unless given)")
    add = group.add_argument
    add("--separator", metavar="CHARACTER", help="a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["day-first", "month-first"], help="the meaning of 01/02/2024")
    add("--encoding", metavar="NAME", help="such as cp1252 or shift_jis (UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (the first)")
    add("--header-line", type=_count, metavar="LINE", help="the line that names the columns")
    add(
        "--no-header",
        dest="header_line",
        action="store_const",
        const=0,
        help="no line does: call them x0, x1, ...",
    )
    add(
        "--skip-lines",
        type=_lines,
        action="extend",
        default=[],
        metavar="LINES",
        help="rows to skip: 2,40-45",
    )
    add("--skip-ragged", action="store_true", help="skip rows with too many or too few fields")
    add("--missing", action="append", default=[], metavar="MARK", help="a value that means a gap")
    add("--all-rows", action="store_true", help="keep rows that look like totals")


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1 << 20:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to a million")
    return int(text)


def _level(text: str) -> float:
    level = _setting(text.removesuffix("%"))
    if not isinstance(level, int | float) or not 0 < level < 100 or level == 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a level such as 0.9 or 90%")
    return level / 100 if level > 1 or text.endswith("%") else level


def _threshold(text: str) -> tuple[str, float]:
    name, _, written = text.rpartition("=")
    level = _setting(written.removesuffix("%"))
    whole = 100 if written.endswith("%") else 1
    if not isinstance(level, int | float) or not 0 <= level <= whole:
        raise argparse.ArgumentTypeError(f"{text!r} is not a probability such as 0.2 or yes=0.2")
    return name, level / whole


def _lines(text: str) -> list[range]:
    spans = [part.strip().split("-") for part in text.split(",")]
    if not all(len(span) <= 2 and all(map(str.isdecimal, span)) for span in spans):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of lines such as 2,40-45")
    return [range(int(span[0]), int(span[-1]) + 1) for span in spans]
