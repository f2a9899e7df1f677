"""What `analyze`, `port`, `verify` and `check` print, and their exit statuses. Standard output has the result alone."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from portwright import api
from portwright.api.pages import UnwrittenPageError
from portwright.pairs.sides import named
from portwright.porting.delivery import to_json
from portwright.porting.results import PortReport
from portwright.report.analysis import analysis_lines
from portwright.report.findings import check_lines
from portwright.report.plain import from_here, printable
from portwright.report.ports import port_lines
from portwright.report.sarif import findings_to_sarif, to_sarif
from portwright.report.text import show
from portwright.report.verification import verification_lines
from portwright.source.files import encode
from portwright.source.options import Options

_EXIT_STATUS = {
    **dict.fromkeys(("verified", "same", "clean"), 0),
    **dict.fromkeys(("unchanged", "differs", "different", "findings"), 1),
    **dict.fromkeys(("inconclusive", "undecided"), 3),
}


def progress_printer() -> Callable[[str], None]:
    """Silent unless a person is watching, or PORTWRIGHT_PROGRESS says otherwise."""
    asked = os.environ.get("PORTWRIGHT_PROGRESS")
    if asked == "0" or not (asked or os.isatty(2)):
        return lambda _: None
    started = time.monotonic()
    return lambda message: print(f"[{time.monotonic() - started:5.1f} s] {printable(message)}", file=sys.stderr)


def _request(params: Mapping[str, Any], flags: Sequence[str] | None) -> tuple[list[Path], dict[str, Any], Options]:
    given = {name: value for name, value in params.items() if value not in (None, (), [])}
    paths, config = given.pop("paths"), given.pop("config", None)
    checked, options = api.settle(paths, config, {**given, "flags": flags})
    return checked, {**given, "flags": flags, "config": config, "progress": progress_printer()}, options


def analyze(params: Mapping[str, Any], flags: Sequence[str] | None) -> int:
    paths, keywords, options = _request(params, flags)
    report = api.analyze(paths, **keywords)
    if options.format == "text":
        show(analysis_lines(report), sys.stdout)
    else:
        print(to_json(report) if options.format == "json" else to_sarif(report), end="", flush=True)
    if report.skipped:
        names = ", ".join(dict.fromkeys(skipped.file for skipped in report.skipped))
        print(printable(f"portwright: skipped what could not be read: {names}"), file=sys.stderr)
    return 3 if report.skipped else 0


def port(params: Mapping[str, Any], flags: Sequence[str] | None) -> int:
    paths, keywords, options = _request(params, flags)
    try:
        report = api.port(paths, **keywords)
    except UnwrittenPageError as error:
        assert isinstance(error.report, PortReport)
        _print_port(error.report, options)
        raise
    _print_port(report, options)
    return _EXIT_STATUS[report.status]


def _print_port(report: PortReport, options: Options) -> None:
    if options.format == "json":
        print(to_json(report), end="", flush=True)
    elif options.output or options.in_place:
        show(port_lines(report), sys.stdout)
        if options.output and report.files:
            print(printable(f"Wrote the port to {options.output}"), flush=True)
        elif report.files:
            for verb, names in (("Wrote", report.files), ("Removed", report.listing.removed)):
                if names:
                    print(printable(f"{verb} {', '.join(from_here(report.root, name) for name in names)}"), flush=True)
    else:
        _print_diff(report.diff, port_lines(report))


def verify(params: Mapping[str, Any], flags: Sequence[str] | None) -> int:
    rest = dict(params)
    original, port = rest.pop("original"), rest.pop("port")
    _, keywords, options = _request({**rest, "paths": named(original).paths}, flags)
    report = api.verify(original, port, **keywords)
    if options.format == "json":
        print(to_json(report), end="", flush=True)
    else:
        show(verification_lines(report), sys.stdout)
    return _EXIT_STATUS[report.status]


def check(params: Mapping[str, Any], flags: Sequence[str] | None) -> int:
    paths, keywords, options = _request(params, flags)
    report = api.check(paths, **keywords)
    if options.format != "text":
        print(to_json(report) if options.format == "json" else findings_to_sarif(report), end="", flush=True)
    elif options.diff:
        _print_diff(report.diff, check_lines(report))
    else:
        show(check_lines(report), sys.stdout)
    return _EXIT_STATUS[report.status]


def _print_diff(diff: str, report: Iterable[Text]) -> None:
    sys.stdout.buffer.write(encode(diff))
    sys.stdout.flush()
    show(report, sys.stderr)
