"""Turn cells into arrays of a known type, the same way in training and in prediction."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastml._errors import DataError
from fastml.cli.table.cells import Block, Text
from fastml.cli.table.fields import Field, shorten
from fastml.cli.table.spelling import OPTIONS, AmbiguousError, Spelling
from fastml.cli.table.values import TRUTHS, fold, is_currency, is_missing, read_date, read_number

# Blocks held back while a stream has yet to show whether it puts the day or the month first.
_MAX_BLOCKS_HELD = 32
_EXPECTED = {
    "number": "a number",
    "boolean": "yes or no",
    "datetime": "a date such as 2024-01-31",
    "duration": "a time such as 14:30:00",
}


class Categories(NamedTuple):
    """A converted text column."""

    codes: np.ndarray  # into `levels`; -1 is missing
    levels: Sequence[Any]


# Other columns are float64, with NaN for missing; dates and times are seconds.
Values = np.ndarray | Categories


class Converter:
    """Reads the given columns of each block. `advice` follows a complaint about a cell."""

    def __init__(self, fields: dict[int, Field], spelling: Spelling, advice: str = "") -> None:
        self.fields = fields
        self.spelling = spelling
        self.unseen: dict[str, Counter[str]] = {}  # by column name: values that the model lacks
        self._advice = advice
        self._levels = {
            column: LevelFinder(field.levels)
            for column, field in fields.items()
            if field.levels is not None
        }

    def stream(self, blocks: Iterable[Block]) -> Iterator[tuple[Any, dict[int, Values]]]:
        """Convert blocks in order, reading ahead while a value's meaning is open."""
        held: list[Block] = []
        for block in blocks:
            held.append(block)
            if len(held) > 1:
                self.spelling.observe_all(block)
            try:
                while held:
                    values = self.convert(held[0])
                    yield held.pop(0), values
            except AmbiguousError:
                if len(held) > _MAX_BLOCKS_HELD:
                    raise
        for block in held:
            yield block, self.convert(block)

    def convert(self, block: Block) -> dict[int, Values]:
        block.load_text(column for column, field in self.fields.items() if field.kind != "number")
        kinds = {column: field.kind for column, field in self.fields.items()}
        # Categories come last: they count what they see, and the others may ask for another try.
        order = sorted(kinds, key=lambda column: kinds[column] == "category")
        values = {
            column: (self._categories if kinds[column] == "category" else self._numbers)(
                block, column
            )
            for column in order
        }
        return {column: values[column] for column in self.fields}

    def _numbers(self, block: Block, column: int) -> Values:
        field = self.fields[column]
        self.spelling.observe(block, column, field.kind)
        choice = self.spelling.own(column, field.kind)
        if field.kind == "number" and field.unit != "%" and column in block.plain:
            numbers, decimal = block.plain[column]
            if not decimal or ".,".index(decimal) == choice:
                return numbers
        text = block.text(column)
        readings = text.read(field.kind)
        if field.kind == "boolean":
            values = np.fmin(*readings.values)
        else:
            choice = self._guess(block, column) if choice is None else choice
            values = readings.values[choice]
        wrong = np.isnan(values) & ~text.missing
        if wrong.any():
            problem = f"is not {_EXPECTED[field.kind]}"
            other = np.fmin(*readings.values)[text.codes[text.first_row(wrong)]]
            if not np.isnan(other):
                option, spellings = OPTIONS[field.kind]
                problem = f"does not fit {option} {spellings[choice or 0]!r}, as the rest does"
            self._refuse(block, column, wrong, problem)
        if field.kind == "number":
            self._check_units(block, column, values, readings.units)
        return values[text.codes]

    def _guess(self, block: Block, column: int) -> int:
        """Choose a reading for a column that has not shown its spelling."""
        field, text = self.fields[column], block.text(column)
        first, second = text.read(field.kind).values
        ambiguous = (first < second) | (first > second)
        if not ambiguous.any():
            return 0
        self.spelling.observe_all(block)
        row = text.first_row(ambiguous)
        code = text.codes[row]
        choice = self.spelling.adopt(column, field.kind, text.values[code])
        if choice is not None:
            return choice
        option, spellings = OPTIONS[field.kind]
        meanings = [
            f"{value:.15g}" if field.kind == "number" else np.datetime64(int(value // 86400), "D")
            for value in (first[code], second[code])
        ]
        raise AmbiguousError(
            f"{block.place(row, field.name)}: {text.values[code]!r} could be {meanings[0]} or "
            f"{meanings[1]}; choose with {option} {spellings[0]!r} or {option} {spellings[1]!r}"
        )

    def _check_units(
        self, block: Block, column: int, values: np.ndarray, units: np.ndarray
    ) -> None:
        field = self.fields[column]
        for unit in sorted(set(units[~np.isnan(values)]) - {field.unit}):
            wrong = (units == unit) & ~np.isnan(values)
            if not unit and field.unit == "%":  # 0.12 is how a spreadsheet stores 12%
                wrong &= np.abs(values) > 1
                problem = "lacks the % sign that this column's numbers have"
            elif unit and field.unit:
                problem = f"is not in {field.unit}, as this column's numbers are"
            elif not unit or is_currency(unit) or (unit == "%" and field.fraction):
                continue
            else:
                problem = "is not a plain number, as this column's numbers are"
            if wrong.any():
                self._refuse(block, column, wrong, problem)

    def _refuse(self, block: Block, column: int, wrong: np.ndarray, problem: str) -> NoReturn:
        text, name = block.text(column), self.fields[column].name
        row = text.first_row(wrong)
        value = shorten(text.values[text.codes[row]])
        raise DataError(f"{block.place(row, name)}: {value!r} {problem}{self._advice}")

    def _categories(self, block: Block, column: int) -> Values:
        field, text = self.fields[column], block.text(column)
        if field.levels is None:
            return _learn_levels(text, field.marks)
        found = np.array(list(map(self._levels[column].find, text.values)), dtype=np.intp)
        for index in np.flatnonzero((found < 0) & ~text.missing):
            unseen = self.unseen.setdefault(field.name, Counter())
            value = text.values[index]
            # Only a few are named, so that memory does not grow with a column of identifiers.
            unseen[value if value in unseen or len(unseen) < 3 else "..."] += text.counts[index]
        return Categories(found[text.codes], field.levels)


def _learn_levels(text: Text, marks: frozenset[str]) -> Categories:
    levels = sorted(set(text.values) - marks - {""})
    codes = {level: code for code, level in enumerate(levels)}
    found = np.array([codes.get(value, -1) for value in text.values], dtype=np.intp)
    return Categories(found[text.codes], levels)


class LevelFinder:
    """Finds a model's category even if it is respelled: PARIS, 1234 for 01234, TRUE for yes."""

    def __init__(self, levels: Sequence[object]) -> None:
        self._exact = {str(level): code for code, level in enumerate(levels)}
        self._are_truths = all(level.lower() in TRUTHS for level in self._exact)
        self._loose: dict[object, int] = {}

    def find(self, value: str) -> int:
        if value in self._exact:
            return self._exact[value]
        if is_missing(value):
            return -1
        if not self._loose:
            for level, code in self._exact.items():
                key = self._key(level)
                self._loose[key] = -1 if key in self._loose else code
        return self._loose.get(self._key(value), -1)

    def _key(self, value: str) -> object:
        if value.lower() in TRUTHS and (self._are_truths or self._exact.keys() == {"0", "1"}):
            return TRUTHS[value.lower()]
        if value.isdecimal() and len(value) < 100:
            return int(value)  # exact, where a float would merge long identifiers
        if (date := read_date(value)) and date.first == date.second:
            return "date", date.first
        number = read_number(value)
        if number is None or (number.unit and not is_currency(number.unit)):
            return fold(value)
        return number.second if np.isnan(number.first) else number.first


def as_column(field: Field, values: Values) -> np.ndarray:
    """Return converted values as an array that tells an estimator their type."""
    if isinstance(values, Categories):
        return np.array([values.levels[code] if code >= 0 else None for code in values.codes], "O")
    if field.kind in ("datetime", "duration"):
        # Whole seconds apart from the rest, since float64 cannot count this era's microseconds.
        known = np.nan_to_num(values)
        whole = np.floor(known)
        ticks = whole.astype(np.int64) * 10**6 + np.rint((known - whole) * 1e6).astype(np.int64)
        ticks[np.isnan(values)] = np.iinfo(np.int64).min
        return ticks.view("M8[us]" if field.kind == "datetime" else "m8[us]")
    return values
