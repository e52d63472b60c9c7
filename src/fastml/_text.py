"""Text for a terminal."""

from collections.abc import Sequence

# A longer cell pushes its own row out of line, rather than widening every row.
_MAX_WIDTH = 48


def printable(text: object) -> str:
    """Spell out line breaks and control characters, which would otherwise drive the terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def aligned(
    rows: Sequence[Sequence[object]], *, numeric: bool = False, indent: str = "  "
) -> list[str]:
    """Lay out a table as lines; if `numeric`, columns after the first are aligned right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _MAX_WIDTH) for column in zip(*cells, strict=True)]
    pad = str.rjust if numeric else str.ljust
    return [
        (indent + "  ".join([first.ljust(widths[0]), *map(pad, others, widths[1:])])).rstrip()
        for first, *others in cells
    ]
