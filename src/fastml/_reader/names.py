"""Find columns by the names that people type, and list words in messages."""

from collections.abc import Sequence

from fastml._data.spelling import fold
from fastml._errors import DataError


def find_name(name: str, names: Sequence[str], where: str) -> int:
    """Return the position of a column, whatever the case and spacing of its name."""
    found = [i for i, other in enumerate(names) if other == name]
    found = found or [i for i, other in enumerate(names) if fold(other) == fold(name)]
    if not found:
        raise DataError(f"{where} has no column {name!r}; {suggest(name, names)}")
    if len(found) > 1:
        places = f"columns {found[0] + 1} and {found[1] + 1}"
        raise DataError(f"{where} has more than one column named {name!r} ({places}); rename one")
    return found[0]


def suggest(word: str, choices: Sequence[str]) -> str:
    """Offer the choice nearest to a mistyped word, or else list some."""
    from difflib import get_close_matches

    folded = {fold(choice): choice for choice in choices}
    close = get_close_matches(fold(word), folded, n=1)
    return f"did you mean {folded[close[0]]!r}?" if close else f"it has {listing(choices)}"


def listing(words: Sequence[object], limit: int = 8) -> str:
    """Join the first few words, and count the rest."""
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(shorten(str(word)) for word in words[:limit]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def shorten(text: str, limit: int = 40) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
