"""The table of estimates and their uncertainty."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastml._display import html_text
from fastml._errors import ParameterError
from fastml._text import aligned, printable

if TYPE_CHECKING:
    import pandas

_MAX_LISTED = 8
_WEIGHT_TYPES = {"counts": "counts", "sampling": "sampling weights", "precisions": "precisions"}


class JointTest(NamedTuple):
    """A Wald test that several terms are all zero: F beside t statistics, and χ² beside z."""

    statistic: float
    p_value: float
    n_terms: int


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Estimates with their uncertainty. It prints as a table, in a terminal or a notebook.

    Arrays follow `names`, with the intercept first. With several targets, or more than two classes,
    they have a first axis that follows `outputs`.

    Attributes
    ----------
    names : list of str
        The terms. A category's first level is its reference, and is left out.
    columns : list of str
        The input column of each term.
    outputs : list of str
        The targets, or each class against the first.
    estimates, standard_errors, statistics, p_values : ndarray
        What the data cannot give is NaN: see `collinear`, `unbounded`, `unsupported`, `converged`
        and `is_exact`.
    statistic : str
        "t" or "z", whichever `statistics` are.
    covariance : ndarray
        Of the estimates: a matrix for each target, or one over the terms of each class in turn.
    confidence_intervals : ndarray
        The lower and upper bounds, on a last axis of two.
    level : float
        The coverage of those intervals.
    errors : str
        The kind of standard error.
    weight_type : str or None
        What any weights were taken to be: "counts", "sampling" or "precisions".
    collinear : list of str
        The terms that the data cannot tell apart from each other, or from a constant.
    unbounded : list of str
        The terms that have no finite estimate, because classes are separable or counts all 0.
    unsupported : list of str
        The terms that rest on too few rows, or clusters, for a robust test.
    converged : bool
        Whether the solver came close enough to the optimum for tests and intervals.
    is_exact : bool
        Whether a target is fitted to rounding, which leaves no noise to test against.
    n_rows, degrees_of_freedom : int
    r_squared, adjusted_r_squared, residual_standard_error : float, ndarray or None
        For least squares.
    absorbed : list of str
        The columns whose fixed effects are left out.
    n_singletons, within_r_squared
        With those, the rows left out for being alone in a level, and R² on what the effects leave.
    is_centred : bool
        Whether R² is measured about the mean. It is about zero if the model cannot fit a constant.
    odds_ratios, mean_ratios : ndarray or None
        exp(estimates), for a classifier and for a log link.
    deviance, null_deviance, dispersion : float or None
        For a log link. The last is Pearson's χ² over the residual degrees of freedom.
    pseudo_r_squared : float or None
        The share of deviance explained; for a classifier, that is McFadden's.
    log_likelihood, aic, bic : float, ndarray or None
        None for Tweedie powers but 1 and 2, and for a regression whose weights are not counts.
    """

    title: str
    names: list[str]
    columns: list[str]
    outputs: list[str]
    estimates: np.ndarray
    standard_errors: np.ndarray
    statistics: np.ndarray
    statistic: str
    p_values: np.ndarray
    confidence_intervals: np.ndarray
    covariance: np.ndarray
    level: float
    errors: str
    weight_type: str | None
    collinear: list[str]
    unbounded: list[str]
    unsupported: list[str]
    converged: bool
    is_exact: bool
    n_rows: int
    degrees_of_freedom: int
    references: list[str] = field(default_factory=list)
    r_squared: float | np.ndarray | None = None
    adjusted_r_squared: float | np.ndarray | None = None
    residual_standard_error: float | np.ndarray | None = None
    is_centred: bool = True
    odds_ratios: np.ndarray | None = None
    mean_ratios: np.ndarray | None = None
    log_likelihood: float | np.ndarray | None = None
    aic: float | np.ndarray | None = None
    bic: float | np.ndarray | None = None
    pseudo_r_squared: float | None = None
    deviance: float | None = None
    null_deviance: float | None = None
    dispersion: float | None = None
    absorbed: list[str] = field(default_factory=list)
    n_singletons: int = 0
    within_r_squared: float | np.ndarray | None = None

    def to_frame(self) -> "pandas.DataFrame":
        """Return the table as a pandas frame, indexed by term, or by output and term."""
        import pandas

        columns = {
            "estimate": self.estimates,
            "standard_error": self.standard_errors,
            "statistic": self.statistics,
            "p_value": self.p_values,
            "lower": self.confidence_intervals[..., 0],
            "upper": self.confidence_intervals[..., 1],
        }
        index = pandas.Index(self.names, name="term")
        if self.estimates.ndim > 1:
            index = pandas.MultiIndex.from_product([self.outputs, index], names=["output", "term"])
        return pandas.DataFrame({name: own.ravel() for name, own in columns.items()}, index)

    def joint_test(self, *columns: str, target: int = 0) -> JointTest:
        """Test whether these columns, or terms, have no effect on any class or on one `target`.

        The result is NaN if any of their terms has no test, or if clusters are too few for all.
        """
        from scipy.special import chdtrc, fdtrc

        if not columns or (unknown := set(columns) - {*self.columns, *self.names}):
            fault = f"there is none called {unknown.pop()!r}" if columns else "none was given"
            raise ParameterError(f"joint_test takes the summary's columns or terms, but {fault}")
        labels = zip(self.columns, self.names, strict=True)
        is_chosen = [column in columns or name in columns for column, name in labels]
        pick = target if self.covariance.ndim == 3 else ...
        statistics, covariance = self.statistics[pick].ravel(), self.covariance[pick]
        chosen = np.flatnonzero(np.resize(is_chosen, len(statistics)))
        statistics, covariance = statistics[chosen], covariance[np.ix_(chosen, chosen)]
        count, wald = len(chosen), np.nan
        if np.isfinite(statistics).all():
            scales = np.sqrt(covariance.diagonal())
            sizes, directions = np.linalg.eigh(covariance / scales / scales[:, None])
            if sizes[0] > 1e-12:
                wald = float(((statistics @ directions) ** 2 / sizes).sum())
        if self.statistic == "z":
            return JointTest(wald, float(chdtrc(count, wald)), count)
        tail = fdtrc(count, self.degrees_of_freedom, wald / count)
        return JointTest(wald / count, float(tail), count)

    def _heading(self) -> str:
        heading = f"{self.title} on {self.n_rows:,} rows, with {self.errors} standard errors"
        if self.weight_type is None:
            return heading
        return f"{heading}; weights are taken as {_WEIGHT_TYPES[self.weight_type]}"

    def _tables(self) -> list[tuple[str, list[list[str]]]]:
        """Return each output's caption, and its rows of cells under a header."""
        tail = (1 - self.level) / 2
        columns = {
            "estimate": (self.estimates, ".6g"),
            "std. error": (self.standard_errors, ".4g"),
            self.statistic: (self.statistics, ".4g"),
            "p": (self.p_values, ".3g"),
            f"{100 * tail:.4g}%": (self.confidence_intervals[..., 0], ".5g"),
            f"{100 * (1 - tail):.4g}%": (self.confidence_intervals[..., 1], ".5g"),
        }
        if self.odds_ratios is not None:
            columns["odds ratio"] = (self.odds_ratios, ".4g")
        if self.mean_ratios is not None:
            columns["ratio"] = (self.mean_ratios, ".4g")
        tables = []
        for output, label in enumerate(self.outputs):
            cells = [
                ["" if np.isnan(x) else format(x, style) for x in np.atleast_2d(values)[output]]
                for values, style in columns.values()
            ]
            rows = [["", *columns], *map(list, zip(self.names, *cells, strict=True))]
            figures = {
                "R²" if self.is_centred else "R² about zero": self.r_squared,
                "adjusted R²": self.adjusted_r_squared,
                "within R²": self.within_r_squared,
                "residual standard error": self.residual_standard_error,
                "deviance": self.deviance,
                "null deviance": self.null_deviance,
                "dispersion": self.dispersion,
            }
            parts = [
                f"{name} {np.atleast_1d(value)[output]:.5g}"
                for name, value in figures.items()
                if value is not None
            ]
            tables.append((": ".join(filter(None, [label, ", ".join(parts)])), rows))
        return tables

    def _notes(self) -> list[str]:
        notes = []
        if isinstance(self.log_likelihood, float):
            share = (
                f", pseudo-R² {self.pseudo_r_squared:.4g}"
                if self.pseudo_r_squared is not None
                else ""
            )
            criteria = f"AIC {self.aic:.7g}, BIC {self.bic:.7g}"
            notes.append(f"Log-likelihood {self.log_likelihood:.6g}{share}, {criteria}")
        if self.n_singletons:
            notes.append(f"Rows left out, as each is alone in a level: {self.n_singletons:,}")
        cause = "the classes are separable" if self.mean_ratios is None else "their y is all 0"
        unit = "clusters" if self.errors == "cluster" else "rows"
        for remark, names in {
            "Absorbed": self.absorbed,
            "Reference levels": self.references,
            "Collinear, so not determined singly": self.collinear,
            f"No finite estimate, as {cause}": self.unbounded,
            f"Too few {unit} for a robust test": self.unsupported,
        }.items():
            if names:
                notes.append(f"{remark}: {self._listed(names)}")
        if not self.converged:
            notes.append("No tests, as the solver stopped short: raise max_iter, or lower tol")
        if self.is_exact:
            notes.append("No tests of an exact fit, which has no noise")
        return notes

    def _listed(self, names: list[str]) -> str:
        """Join a few names. Many levels of one column count as one."""
        columns = dict(zip(self.names, self.columns, strict=True))
        counts = Counter(columns[name] for name in names if name in columns)
        groups = {column: f"{column} ({n:,} levels)" for column, n in counts.items() if n > 3}
        parts = list(dict.fromkeys(groups.get(columns.get(name, ""), name) for name in names))
        more = f" and {len(parts) - _MAX_LISTED:,} more" if len(parts) > _MAX_LISTED else ""
        return ", ".join(parts[:_MAX_LISTED]) + more

    def __repr__(self) -> str:
        lines = [self._heading()]
        for caption, rows in self._tables():
            lines += [printable(caption), "", *aligned(rows, numeric=True, indent=""), ""]
        return "\n".join([*lines, *map(printable, self._notes())]).rstrip()

    def _repr_html_(self) -> str:
        parts = [f"<p>{html_text(self._heading())}</p>"]
        for caption, (header, *rows) in self._tables():
            parts.append(f"<table><caption>{html_text(caption)}</caption><thead><tr>")
            parts += [*(f"<th>{html_text(cell)}</th>" for cell in header), "</tr></thead><tbody>"]
            for name, *cells in rows:
                numbers = "".join(f"<td>{cell}</td>" for cell in cells)
                parts.append(
                    f'<tr><th style="text-align: left">{html_text(name)}</th>{numbers}</tr>'
                )
            parts.append("</tbody></table>")
        return "".join([*parts, *(f"<p>{html_text(note)}</p>" for note in self._notes())])
