"""The `fastml` command. Each subcommand is a module with a `run`, imported only when chosen."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from fastml._errors import ParameterError
from fastml.cli.arguments import as_options, parse_arguments
from fastml.cli.console import note

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 1 for bad input, 2 for bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: note(f"warning: {as_options(str(text))}")
            options = parse_arguments(arguments)
            import_module(f"fastml.cli.{options.command}").run(options)
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except MemoryError:
        return _fail("error: out of memory", 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"error: {where}{error.strerror or error}", 1)
    except (ValueError, ModuleNotFoundError) as error:
        return _fail(f"error: {error}", 2 if isinstance(error, ParameterError) else 1)
    return 0


def _fail(message: str, status: int) -> int:
    note(message)
    return status
