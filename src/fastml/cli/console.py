"""Results go to standard output, and everything else to standard error."""

import math
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from types import ModuleType
from typing import Any

from fastml._text import printable

Report = dict[str, Any]


def note(message: str) -> None:
    """Write one line to standard error, above any progress bar."""
    line = f"fastml: {printable(message)}"
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def need(package: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ModuleNotFoundError(f"{purpose} needs {package}: pip install {package}") from error


def print_report(
    report: Report, as_lines: Callable[[Report], Iterable[str]], as_json: bool
) -> None:
    print(to_json(report) if as_json else "\n".join(map(printable, as_lines(report))))


def to_json(value: object) -> str:
    import json

    return json.dumps(_plain(value))


def _plain(value: Any) -> Any:
    """Replace NumPy's types, and the infinities and NaN that JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def number(value: float) -> str:
    """Format with six significant digits, and at least two decimals."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.5e}"
    return f"{value:.{max(2, 5 - math.floor(math.log10(abs(value))))}f}"
