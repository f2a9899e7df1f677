"""The entry point: every way of ending becomes a message and an exit status."""

import errno
import io
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from portwright.report.plain import printable
from portwright.source.errors import PortwrightError

_BUG = "this is a bug; please report it with what PORTWRIGHT_DEBUG=1 prints"
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "free some space, or choose another disk"),
    **dict.fromkeys((errno.EROFS, errno.EACCES), "check the permissions, or choose another folder"),
}


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller; `print` would send errors to standard output
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (Exception, SystemExit) as error:
        if any(isinstance(cause, BrokenPipeError) for cause in (error, error.__context__)):
            sys.exit(128 + signal.SIGPIPE)  # Typer would exit with 1, which reads as a negative answer
        if isinstance(error, SystemExit):
            raise
        message, status = _explained(error)
        with suppress(OSError):
            if os.environ.get("PORTWRIGHT_DEBUG"):
                import traceback

                traceback.print_exc()
            print(f"portwright: {printable(message)}", file=sys.stderr)
        sys.exit(status)
    finally:
        _drop_unwritable_output()


def _dispatch(words: list[str]) -> None:
    from portwright.cli.commands import app
    from portwright.run.process import stopping_on_signals

    end = words.index("--") if "--" in words else len(words)
    flags = words[end + 1 :] if end < len(words) else None
    try:
        with stopping_on_signals():
            app(args=words[:end], prog_name="portwright", obj=flags)
    finally:
        print(end="", flush=True)


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, RecursionError):
        error = PortwrightError("the source is nested too deeply to analyse", "split its deepest statement")
    elif isinstance(error, OSError):
        error = PortwrightError(error.strerror or str(error), _REMEDIES.get(error.errno or 0, ""), error.filename)
    if isinstance(error, PortwrightError):
        return f"error: {error}", error.exit_status
    return f"internal error: {type(error).__name__}: {error}\n  {_BUG}", 3


def _drop_unwritable_output() -> None:
    """Python would try once more at exit, complain, and change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
