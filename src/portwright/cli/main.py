"""The entry point: every way of ending becomes a message and an exit status."""

import io
import os
import sys
from typing import NoReturn

from portwright.cli.commands import app
from portwright.report.plain import printable
from portwright.source.errors import PortwrightError


def _fail(message: str, status: int) -> NoReturn:
    if os.environ.get("PORTWRIGHT_DEBUG"):
        import traceback

        traceback.print_exc()
    print(f"portwright: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    flags = words[end + 1 :] if end < len(words) else None
    try:
        app(args=words[:end], prog_name="portwright", obj=flags)
    except PortwrightError as error:
        _fail(f"error: {error}", error.exit_status)
    except RecursionError:
        _fail("error: the source is nested too deeply to analyse\n  remedy: split its deepest statement", 2)
    except OSError as error:
        _fail(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", 2)
    except Exception as error:
        remedy = "this is a bug; please report it with what PORTWRIGHT_DEBUG=1 prints"
        _fail(f"internal error: {type(error).__name__}: {error}\n  {remedy}", 3)
