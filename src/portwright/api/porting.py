"""`port`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from portwright.analysis.program import Analysis
from portwright.api.opening import PathLike, Progress, load_sources, opened, settle, shown_path, silent, skipped_files
from portwright.api.pages import Page
from portwright.front.load import Loaded
from portwright.pairs.sides import is_carried
from portwright.porting import delivery, selection
from portwright.porting.build_files import with_port_build
from portwright.porting.results import PortReport
from portwright.porting.translation import Translated
from portwright.run import toolchain
from portwright.run.project import Project
from portwright.source.errors import InputError, PortwrightError
from portwright.source.files import Language
from portwright.source.options import Options

if TYPE_CHECKING:
    from portwright.api.modelling import Job
    from portwright.porting.port import Ported

_CHAINS = ({"cpp", "openmp"}, {"cpp", "cuda"}, {"mpi", "openmp"})


def port(
    *paths: PathLike | Iterable[PathLike],
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> PortReport:
    """Ports to the target `to`. A verified port is in the report's `diff`, and is written if `output` or `in_place`."""
    progress = progress or silent
    named, settings = settle(paths, config, options)
    _check_supported(settings)
    if {"cpp", "cpu"} & set(settings.to) and settings.engine == "compiler":
        settings = with_port_build(settings)
    job = _translate if {"cpu", "cpp"} & set(settings.to) and "cuda" not in settings.to else _port
    if settings.engine != "compiler":
        from portwright.api.modelling import port_with_model

        job = partial(port_with_model, job)
    elif options.get("model") and not options.get("engine"):
        raise InputError("--model needs an engine that uses it", "add --engine model, or --engine both")
    page = Page(settings, named, is_stated=bool(options.get("html")))
    report = _delivered(job, named, settings, progress)
    page.write(report)
    return report


def _delivered(job: "Job", named: Sequence[Path], settings: Options, progress: Progress) -> PortReport:
    if settings.output is None:
        return job(named, settings, None, progress)
    folder = delivery.OutputFolder(settings.output, named)
    with folder.taken(_unfinished(settings, "The port did not finish.")):
        try:
            return job(named, settings, folder, progress)
        except PortwrightError as error:
            with suppress(PortwrightError):
                folder.write(_unfinished(settings, str(error)), {})
            raise


def _check_supported(options: Options) -> None:
    if not options.to:
        raise InputError("no target was given", "add --to openmp")
    if len(set(options.to)) > 1 and set(options.to) not in _CHAINS:
        raise InputError("these targets cannot be combined", "port to one, and then port its output")


def _port(
    named: Sequence[Path], options: Options, folder: delivery.OutputFolder | None, progress: Progress
) -> PortReport:
    with opened(named, options, progress, with_cuda=False) as project:
        if set(options.to) != {"cuda"} or any(unit.language is not Language.FORTRAN for unit in project.units):
            return _port_project(project, folder, progress)
        if options.in_place:
            remedy = "add --to cpp before --to cuda to have it replaced, or use -o"
            raise InputError("CUDA is C++, so the Fortran would be removed", remedy, project.units[0].path)
    return _port(named, with_port_build(options.model_copy(update={"to": ("cpp", "cuda")})), folder, progress)


def _port_project(project: Project, folder: delivery.OutputFolder | None, progress: Progress) -> PortReport:
    delivery.check_writable(project)
    if folder:
        folder.check_free(project.files)
    loaded, analysis, out_of_reach = _analysed(project, progress)
    ported = _parallelise(project, loaded, analysis, progress)
    verified = ported.report.status == "verified"
    changed = {Path(name): data for name, data in ported.files.items()} if verified else {}
    notes = [
        f"Loops in {shown_path(file, project)} were left: the file is generated, or is outside the paths given."
        for file in dict.fromkeys(out_of_reach.values())
        if not is_carried(Path(file))
    ]
    loops = [loop for loop in ported.report.loops if not is_carried(Path(loop.file))]
    additions = {"loops": loops, "skipped": skipped_files(loaded, project), "notes": [*ported.report.notes, *notes]}
    return delivery.deliver(project, ported.report.model_copy(update=additions), folder, changed, ported.replaced)


def _parallelise(project: Project, loaded: Loaded, analysis: Analysis, progress: Progress) -> "Ported":
    """Each target's emitter is loaded only when it is asked for."""
    targets = project.options.to
    if "mpi" in targets:
        from portwright.porting.mpi.job import port_to_mpi

        return port_to_mpi(project, analysis, progress)
    if "openmp" in targets:
        from portwright.porting.port import port_program

        return port_program(project, loaded, analysis, analysis.options, progress)
    from portwright.porting.device import cuda, offload
    from portwright.porting.device.job import port_to_device

    if "cpp" in targets:
        from portwright.porting.cpp.cuda import TranslatedCuda

        return port_to_device(project, analysis, TranslatedCuda(project, loaded.program), progress)
    target = offload.Offload if "offload" in targets else cuda.Cuda
    return port_to_device(project, analysis, target(project, loaded.program), progress)


def _analysed(project: Project, progress: Progress) -> tuple[Loaded, Analysis, Mapping[str, str]]:
    """The last gives the file of each loop that may not be changed."""
    loaded = load_sources(project, progress)
    progress("Analysing the loops")
    out_of_reach = selection.loops_out_of_reach(loaded.program, project)
    options = project.options.model_copy(update={"exclude": (*project.options.exclude, *out_of_reach)})
    return loaded, Analysis(loaded.program, options), out_of_reach


def _to_cpp(project: Project, progress: Progress) -> Translated:
    from portwright.porting.cpp import chains, job

    if "openmp" in project.options.to:
        return chains.port_to_openmp_cpp(project, *_analysed(project, progress)[:2], progress)
    return job.port_to_cpp(project, lambda: _analysed(project, progress)[1], progress)


def _translate(
    named: Sequence[Path], options: Options, folder: delivery.OutputFolder | None, progress: Progress
) -> PortReport:
    from portwright.porting.cuda.job import port_to_cpu

    is_cuda = "cpu" in options.to
    with opened(named, options, progress, with_cuda=is_cuda) as project:
        delivery.check_writable(project)
        for error in project.refused.values():
            raise error
        translated = (port_to_cpu if is_cuda else _to_cpp)(project, progress)
        verified = translated.report.status == "verified"
        files = translated.translation.files if verified else {}
        removed = translated.translation.replaced if verified else ()
        changed = {name: data for name, data in files.items() if project.files.get(name) != data}
        if not folder:
            delivery.check_names_free(project, changed)
        return delivery.deliver(project, translated.report, folder, changed, removed, files)


def _unfinished(options: Options, summary: str) -> PortReport:
    versions, target = toolchain.versions(), options.to[-1]
    return PortReport(status="inconclusive", target=target, summary=summary, loops=[], checks=[], toolchain=versions)
