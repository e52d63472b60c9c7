"""The type of a column, and finding columns by the names that people type."""

from collections.abc import Sequence
from typing import NamedTuple

from fastml._errors import DataError
from fastml.cli.table.values import fold


class Field(NamedTuple):
    """How to read one column."""

    name: str
    kind: str  # "category", or a key of values.READERS
    unit: str = ""  # the sign or unit on its numbers in training
    fraction: bool = False  # its numbers lay within ±1 in training, so that 12% can be 0.12
    levels: Sequence[object] | None = None  # a model's categories; None while they are learned
    marks: frozenset[str] = frozenset()  # text that means "missing" while categories are learned

    def describe(self) -> str:
        if self.kind == "number" and self.unit:
            return "number, 12% read as 0.12" if self.unit == "%" else f"number in {self.unit}"
        words = {"category": "text", "boolean": "yes/no", "datetime": "date", "duration": "time"}
        return words.get(self.kind, self.kind)


def find_name(name: str, names: Sequence[str], where: str) -> int:
    """Return the position of a column, whatever the case and spacing of its name."""
    found = [i for i, other in enumerate(names) if other == name] or [
        i for i, other in enumerate(names) if fold(other) == fold(name)
    ]
    if not found:
        raise DataError(f"{where} has no column {name!r}; {suggest(name, names)}")
    if len(found) > 1:
        raise DataError(
            f"{where} has more than one column named {name!r} "
            f"(columns {found[0] + 1} and {found[1] + 1}); rename one"
        )
    return found[0]


def find_names(options: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    """Return the positions named by a repeatable option, each use a name or a list with commas."""
    known = set(map(fold, names))
    found: list[int] = []
    for option in options:
        for name in [option] if fold(option) in known else option.split(","):
            found += [i for i, other in enumerate(names) if other == name] or [
                find_name(name, names, where)
            ]
    return list(dict.fromkeys(found))


def suggest(word: str, choices: Sequence[str]) -> str:
    """Offer the choice nearest to a mistyped word, or else list some."""
    from difflib import get_close_matches

    folded = {fold(choice): choice for choice in choices}
    if close := get_close_matches(fold(word), folded, n=1):
        return f"did you mean {folded[close[0]]!r}?"
    return f"it has {listing(choices)}"


def listing(words: Sequence[object], limit: int = 8) -> str:
    """Join the first few words, and count the rest."""
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(shorten(str(word)) for word in words[:limit]) + more


def shorten(text: str, limit: int = 40) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
