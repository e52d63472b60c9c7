"""Decide what a column of untyped text is from all its blocks, in memory that does not grow."""

import re
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np

from fastml._data.column import Column
from fastml._data.spelling import GAP_MARKS, READERS, TRUTHS, fold, is_missing, is_money
from fastml._data.vector import Vector, categories_from_objects, coded_vector
from fastml._data.words import FRACTION, Words, fault_of_unit

_FEW = 12  # distinct values that a column of codes such as 1, 2 and 3+ may have
_MANY = 10_000  # distinct values remembered
_SAMPLE = 2000  # distinct values read in a block
_CASED_CODE = re.compile(r"..?|(?=.*\d)[\w-]{8,}")  # also identifiers, where case may count
_LONG_INTEGER = re.compile("[-+]?[0-9]{16,}")
_SPREADSHEET_ERROR = r"#[A-ZÄÖÜ/0]+[!?]|#{3,}|Err:\d+"


class Survey:
    """What the blocks seen so far hold in one column; `kind` is set if that is already known."""

    def __init__(self, kind: str | None = None) -> None:
        self.kind = kind
        self.words: Counter[str] = Counter()  # the first values, apart from marks of a gap
        self.numbers: Counter[float] = Counter()  # likewise
        self.is_padded = False  # a whole number has leading zeros, as in a postcode
        self.is_empty, self.is_whole, self.low, self.high = True, True, np.inf, -np.inf
        self._has_gaps = False
        # Of the integers with many digits: the extremes, and whether a float would change any.
        self._long_range, self._is_rounded = [Decimal(0), Decimal(0)], False
        # Cells and distinct values (block by block): in all, by kind, and for numbers by unit.
        self._filled = np.zeros(2)
        self._kinds = {"datetime": np.zeros(2), "duration": np.zeros(2)}
        self._units: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._gaps, self._folds = frozenset([""]), False  # how `levels` reads text
        self._spellings: dict[str, str] = {}  # by folded value
        self.remarks: list[str] = []  # decisions that a person should check

    def add_numbers(self, numbers: np.ndarray) -> None:
        """Add a block of bare numbers."""
        values, counts = np.unique(numbers[numbers == numbers], return_counts=True)
        self._filled += counts.sum(), len(counts)
        self._units[""] += counts.sum(), len(counts)
        self._has_gaps |= bool(counts.sum() < len(numbers))
        self._add_range(values, counts)

    def add_words(self, words: Words) -> None:
        """Add a block of text."""
        for value, count in zip(words.values[:_MANY], words.counts.tolist(), strict=False):
            if count and is_missing(value):
                self._has_gaps = True
            elif count and (len(self.words) < _MANY or value in self.words):
                self.words[value] += count
        self.is_empty &= not self.words
        self.is_padded |= any(map(re.compile("0[0-9]+").fullmatch, words.values))
        if long := list(map(Decimal, filter(_LONG_INTEGER.fullmatch, words.values))):
            self._long_range = [min(long + self._long_range), max(long + self._long_range)]
            self._is_rounded = self._is_rounded or not all(map(_is_float, long))
        step = 1 if len(words.values) <= _SAMPLE else -(-len(words.codes) // _SAMPLE)
        words = Words(words.vector[::step], words.printed) if step > 1 else words

        def tally(marked: np.ndarray) -> np.ndarray:
            return step * np.array([words.counts[marked].sum(), marked.sum()])

        self._filled += tally(~words.missing)
        values, units, are_numbers = words.read("number")
        for unit, _ in Counter(units[are_numbers]).most_common(_FEW):
            self._units[unit] += tally(are_numbers & (units == unit))
        numbers = values[words.shown_spelling("number") or 0]
        self._add_range(numbers[numbers == numbers], words.counts[numbers == numbers])
        for kind in self._kinds if not (are_numbers | words.missing).all() else ():
            self._kinds[kind] += tally(words.read(kind).shaped & ~are_numbers)

    def _add_range(self, values: np.ndarray, counts: np.ndarray) -> None:
        if len(values):
            self.is_empty = False
            self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
            self.is_whole &= bool((values == np.floor(values)).all())
        for value, count in zip(values[: 2 * _FEW].tolist(), counts, strict=False):
            if len(self.numbers) <= _FEW:
                self.numbers[value] += count

    def column(self, name: str, *, may_be_codes: bool = True) -> Column:
        """Return what the column is. A category's levels are left to `levels`."""
        kind = self.kind or self._likeliest_kind()
        may_be_codes &= not self.kind and kind not in ("category", "boolean")
        if may_be_codes and (
            self._exceeds_64_bits() or self._has_seasons() or self._has_codes(kind)
        ):
            kind = "category"
            self.remarks.append("holds codes, not measurements, so it is read as text")
        if kind == "category" and not self.kind:
            self._prepare_levels(name)
        return Column(name, kind, unit=self._unit() if kind == "number" else "")

    def _likeliest_kind(self) -> str:
        """Choose the kind that most cells have, so that the others are reported as mistakes."""
        cells, distinct = self._filled

        def prevails(tally: np.ndarray) -> bool:
            return bool(2 * tally[0] >= cells or (2 * tally[1] > distinct and tally[1] > 2))

        if not cells:
            return "number" if self.is_empty else "category"
        words = set(map(str.lower, self.words)) - {"0", "1"}
        if words and words <= TRUTHS.keys() and self.numbers.keys() <= {0, 1}:
            initials = {word for word in words if len(word) == 1}
            is_pair = initials <= {"y", "n"} or initials <= {"t", "f"}  # not letter codes
            # F alone is likelier to be "female", and beside "yes" alone a gap is the other answer.
            is_plain = words & {"true", "false", "yes"} and not self._has_gaps
            if is_pair and (len({*map(TRUTHS.get, words), *self.numbers}) == 2 or is_plain):
                return "boolean"
        kind = max(self._kinds, key=lambda kind: self._kinds[kind][0])
        if prevails(self._kinds[kind]):
            return kind
        if self.is_padded and self.is_whole:
            return "category"
        # 4WD and 2WD beside FWD, or seats like 12A, are words; 12 km on every row is a number.
        measured = max(self._units.values(), key=lambda tally: tally[0], default=np.zeros(2))
        all_measured = sum(tally[0] for tally in self._units.values()) == cells
        is_spaced = all_measured and all(" " in word for word in self.words)
        is_measure = prevails(measured) and (measured[0] == cells or is_spaced or measured[1] > 10)
        return "number" if is_measure or prevails(self._bare()) else "category"

    def _bare(self) -> np.ndarray:
        bare = (self._units[unit] for unit in self._units if unit in ("", "%") or is_money(unit))
        return sum(bare, np.zeros(2))

    def _exceeds_64_bits(self) -> bool:
        """Tell whole numbers, such as long identifiers, that no type of number keeps apart."""
        low, high = self._long_range
        fits = low >= -(2**63) and high < (2**63 if low < 0 or self.low < 0 else 2**64)
        return self.is_whole and self._is_rounded and not fits

    def _has_seasons(self) -> bool:
        """Tell seasons, such as 2008-09, from months: each one ends with the following year."""
        pairs = [word for word in self.words if re.fullmatch(r"\d{4}[-/]\d\d", word)]
        are_most = 2 * len(pairs) > len(self.words) + len(self.numbers)
        return are_most and all((int(pair[:4]) + 1) % 100 == int(pair[5:]) for pair in pairs)

    def _has_codes(self, kind: str) -> bool:
        """Tell a column in which words are usual, as among tickets, from one with a mistake."""
        if any(re.fullmatch(_SPREADSHEET_ERROR, word) for word in self.words):
            return False
        unit = self._unit() if kind == "number" else ""
        readings = dict(zip(self.words, map(READERS[kind], self.words), strict=True))
        odd = [w for w, r in readings.items() if not r or (r.unit and fault_of_unit(r.unit, unit))]
        counts = [*self.words.values(), *self.numbers.values()]
        n_values = len(self.numbers) + len(odd) if kind == "number" else len(self.words)
        if odd and n_values <= _FEW and min(counts) > 1:
            return True
        # Numbers in mixed units are measurements, which someone has to convert.
        words = {fold(word) for word in odd if not readings[word] or unit in ("", FRACTION)}
        fitting = self._kinds.get(kind, self._bare() if self._bare()[0] else self._units[unit])
        return len(words) > 1 and bool(fitting[0] < 0.9 * self._filled[0])

    def _unit(self) -> str:
        cells = {unit: tally[0] for unit, tally in self._units.items() if unit}
        is_plain = "" in self._units and 2 * self._units[""][0] >= self._filled[0]
        if cells and (any(map(is_money, cells)) or not is_plain):
            return max(cells, key=cells.__getitem__)
        return FRACTION if -1 <= self.low <= self.high <= 1 else ""

    def _prepare_levels(self, name: str) -> None:
        # Among codes such as US and DE, or EMEA and APAC, NA is one more code.
        is_code = any(len(word) == 2 and word.isupper() for word in self.words)
        is_code |= all(map(re.compile("[A-Z]{2,5}").fullmatch, self.words))
        self._gaps = GAP_MARKS - {"NA"} if is_code or "country" in name.lower() else GAP_MARKS
        # Case tells short codes apart: Aa and AA, or AaBb and AABB.
        has_humps = any(re.search("[a-z][A-Z]", word) for word in self.words)
        self._folds = any(len(word) > 3 + has_humps for word in self.words)
        merged = [(self._level(word), word) for word, _ in self.words.most_common()]
        if merged := [pair for pair in merged if pair[0] not in (None, pair[1])]:
            more = f", and {len(merged) - 1:,} more such" * (len(merged) > 1)
            self.remarks.append(f"has {merged[0][1]!r}, which is read as {merged[0][0]!r}{more}")

    def _level(self, value: str) -> str | None:
        if value in self._gaps:
            return None
        is_code = not self._folds or _CASED_CODE.fullmatch(value)
        return value if is_code else self._spellings.setdefault(fold(value), value)

    def levels(self, words: Words) -> Vector:
        """Return a block of a category, with each level in its commonest spelling."""
        levels = categories_from_objects(list(map(self._level, words.values)), "a column")
        return coded_vector(words.codes, levels, declared=np.empty(0, object))


def _is_float(number: Decimal) -> bool:
    """Tell whether a program could have printed this from a float, in full or in short."""
    return number in (Decimal(float(number)), Decimal(repr(float(number))))
