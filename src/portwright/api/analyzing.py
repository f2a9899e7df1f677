"""`analyze`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from portwright.analysis.program import Analysis
from portwright.api.opening import PathLike, Progress, load_sources, opened, settle, silent, skipped_files
from portwright.api.pages import Page
from portwright.porting.listings import listing_of
from portwright.porting.results import AnalysisReport
from portwright.porting.survey import survey_loops


def analyze(
    *paths: PathLike | Iterable[PathLike],
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> AnalysisReport:
    """A verdict for every loop. With `run`, `args` or `stdin`, the program is run and the loops are ranked by time."""
    progress = progress or silent
    named, settings = settle(paths, config, options)
    page = Page(settings, named, is_stated=bool(options.get("html")))
    with opened(named, settings, progress, with_cuda=False) as project:
        loaded = load_sources(project, progress if len(project.units) > 1 else silent)
        analysis = Analysis(loaded.program, settings)
        loops = [
            loop
            for loop in survey_loops(analysis, project)
            if (not settings.only or loop.id in settings.only)
            and loop.id not in settings.exclude
            and Path(loop.file) not in project.fixed
        ]
        profile = None
        if settings.run or settings.args or settings.stdin:
            from portwright.porting.profile import profile_loops

            seconds, profile = profile_loops(project, analysis, settings, progress)
            timed = [loop.model_copy(update={"seconds": seconds.get(loop.id)}) for loop in loops]
            loops = sorted(timed, key=lambda loop: -(loop.seconds or 0))
        report = AnalysisReport(
            loops=loops,
            skipped=skipped_files(loaded, project),
            profile=profile,
            root=str(project.home),
            listing=listing_of(project),
        )
    page.write(report)
    return report
