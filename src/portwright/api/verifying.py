"""`verify`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from portwright.api.opening import PathLike, Progress, opened, settle, silent
from portwright.api.pages import Page
from portwright.pairs.opening import open_port
from portwright.pairs.reporting import listing_of, report_of
from portwright.pairs.results import VerifyReport
from portwright.pairs.session import Session
from portwright.pairs.sides import Side, named
from portwright.pairs.strength.measuring import measure_strength
from portwright.run.sources import checked_paths


def verify(
    original: PathLike | Iterable[PathLike],
    port: PathLike | Iterable[PathLike],
    *,
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> VerifyReport:
    """Whether `port` behaves as `original` does. Each is a file, a folder, a list of them, or `FILE:FUNCTION`."""
    progress = progress or silent
    original = original if isinstance(original, str | os.PathLike) else list(original)
    paths, settings = settle(named(original).paths, config, options)
    page = Page(settings, paths, is_stated=bool(options.get("html")))
    with open_session(original, port, config=config, progress=progress, **options) as session:
        verdict = session.judge()
        report = report_of(session, verdict)
        additions: dict[str, Any] = {"listing": listing_of(session.original, session.port)}
        if settings.strength and report.status == "same":
            additions["strength"] = measure_strength(session, verdict, settings.faults, settings.seed, progress)
        elif settings.strength:
            additions["notes"] = [*report.notes, "Faults are only planted in a port that agrees."]
    report = report.model_copy(update=additions)
    page.write(report)
    return report


@contextmanager
def open_session(
    original: PathLike | Iterable[PathLike],
    port: PathLike | Iterable[PathLike],
    *,
    config: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Iterator[Session]:
    first, second = named(original), named(port)
    paths, settings = settle(first.paths, config, options)
    shared = checked_paths(settings.link) if settings.link else []
    others = [*second.paths, *(checked_paths(settings.capture) if settings.capture else [])]
    own = settings.model_copy(update={"port_build": None, "port_run": None})
    with opened([*paths, *shared], own, progress, also_read=others) as project:
        ours = Side(project, first.function)
        yield Session(ours, open_port(ours, first, second, settings, progress), progress)
