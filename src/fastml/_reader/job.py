"""One file to read: the caller's options, and what has to be said to the caller."""

import string
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml._reader.names import counted

# For each kind with two spellings: the option that chooses, and its values in reading order.
SPELLINGS = {"number": ("decimal", (".", ",")), "datetime": ("dates", ("day-first", "month-first"))}
RAGGED = (-1, False)  # the key of the fault that rows have the wrong number of fields
_SEPARATORS = {mark: mark for mark in " \t\x1f" + string.punctuation if mark != '"'}
_SEPARATORS |= {"tab": "\t", r"\t": "\t", "space": " "}
_MOST_LINES, _MOST_SHOWN = 100, 6


@dataclass
class Fault:
    """One thing that is wrong with a file, on any number of lines."""

    first: str  # describes its first case
    cure: dict[str, Any] | None = None  # options that lose no row; without any, skip the lines
    last_resort: dict[str, Any] | None = None  # if the lines are too many to list
    lines: array = field(default_factory=lambda: array("q"))
    values: set[str] = field(default_factory=set)  # the first that are bad


@dataclass
class Job:
    """Has the options of `read_table`; `say` writes some as the caller would, for advice."""

    name: str
    note: Callable[[str], None]
    say: Callable[..., str]
    separator: str | None
    decimal: str | None
    dates: str | None
    encoding: str | None
    sheet: str | None
    header_line: int | None  # 0 if there is no header
    skip_lines: Sequence[range]
    skip_ragged: bool
    all_rows: bool
    missing: Sequence[str]
    # By column, and by whether the fault is a value with two meanings.
    faults: dict[tuple[int, bool], Fault] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.separator is not None:
            if (mark := _SEPARATORS.get(str(self.separator).lower())) is None:
                raise self._wrong("separator", "one punctuation mark, tab or space")
            self.separator = mark
        for option, choices in SPELLINGS.values():
            if getattr(self, option) not in (None, *choices):
                raise self._wrong(option, " or ".join(choices))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise self._wrong("encoding", "a known text encoding") from None
        self._starts = np.sort([lines.start for lines in self.skip_lines if lines])
        self._stops = np.sort([lines.stop for lines in self.skip_lines if lines])

    def _wrong(self, option: str, wanted: str) -> ParameterError:
        return ParameterError(f"{self.say(**{option: getattr(self, option)})} is not {wanted}")

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.name} {problem}")

    def skips(self, lines: Any) -> Any:
        """Tell, for a line or an array of them, whether the caller leaves it out."""
        return self._starts.searchsorted(lines, "right") > self._stops.searchsorted(lines, "right")

    def refuse_faults(self) -> None:
        """Raise one error that counts all the faults, and gives the options that cure them."""
        if not self.faults:
            return
        options: dict[str, Any] = {}
        found, is_curable = [], True
        for _, fault in sorted(self.faults.items()):
            count = len(fault.lines)
            found.append(fault.first + f" ({count:,} such rows)" * (count > 1))
            cure = {"skip_lines": list(fault.lines)} if count <= _MOST_LINES else fault.last_resort
            is_curable &= bool(cure := fault.cure or cure)
            for name, value in (cure or {}).items():
                is_list = isinstance(value, list)
                options[name] = sorted({*options.get(name, []), *value}) if is_list else value
        n_rows = len(np.unique(np.concatenate([fault.lines for fault in self.faults.values()])))
        n_columns = len({column for column, _ in self.faults.keys() - {RAGGED}})
        counts = [
            counted(n, f"bad {unit}") for n, unit in ((n_rows, "row"), (n_columns, "column")) if n
        ]
        advice = f", or add {self.say(**options)}" if is_curable else ""
        details = "; ".join(found[:_MOST_SHOWN])
        raise self.error(f"has {' and '.join(counts)}: {details}. Correct the file{advice}")
