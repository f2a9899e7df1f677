"""`check`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from portwright.analysis.program import Analysis
from portwright.api.opening import PathLike, Progress, load_sources, opened, settle, silent, skipped_files
from portwright.api.pages import Page
from portwright.audit.results import CheckReport
from portwright.porting.listings import listing_of
from portwright.run.project import Project


def check(
    *paths: PathLike | Iterable[PathLike],
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> CheckReport:
    """Audits existing OpenMP, CUDA or MPI. It builds and runs a scratch copy, and changes no source."""
    progress = progress or silent
    named, settings = settle(paths, config, options)
    page = Page(settings, named, is_stated=bool(options.get("html")))
    with opened(named, settings, progress) as project:
        report = _audit(project, progress)
        listing = report.listing if report.listing.sources else listing_of(project)
        report = report.model_copy(update={"root": str(project.home), "listing": listing})
    page.write(report)
    return report


def _audit(project: Project, progress: Progress) -> CheckReport:
    from portwright.audit.kernels import check_kernels
    from portwright.audit.mpi import check_ranks, mpi_start
    from portwright.audit.openmp import check_openmp
    from portwright.verify.cuda import uses_cuda

    if uses_cuda(project):
        return check_kernels(project, progress)
    if start := mpi_start(project):
        return check_ranks(project, start, progress)
    awake = replace(project, units=tuple(replace(unit, flags=(*unit.flags, "-fopenmp")) for unit in project.units))
    loaded = load_sources(awake, progress)
    report = check_openmp(awake, Analysis(loaded.program, project.options), progress)
    additions: dict[str, Any] = {"skipped": skipped_files(loaded, project)}
    if loaded.failures and report.status == "clean":
        additions |= {"status": "undecided", "summary": "no finding, but some files could not be read"}
    return report.model_copy(update=additions)
