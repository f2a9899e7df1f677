"""Reports for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from rich.console import Console
from rich.text import Text

from portwright.porting.results import (
    AnalysisReport,
    DeviceReport,
    Loop,
    MpiReport,
    PortedLoop,
    PortReport,
    Reason,
    Skipped,
    Timing,
)
from portwright.report.plain import from_here, printable

_STYLES = {
    **dict.fromkeys(("parallel", "passed", "verified", "changed", "loops"), "green"),
    **dict.fromkeys(("serial", "unchanged", "inconclusive", "not-run", "fibers"), "yellow"),
    **dict.fromkeys(("failed", "differs"), "red"),
    "guarded": "cyan",
    "unknown": "magenta",
}
_INDENT = " " * 12


def line(*parts: str | tuple[str, str]) -> Text:
    """Each part is text, or text and its style. Nothing is read as markup."""
    return Text.assemble(
        *(printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts)
    )


def show(lines: Iterable[Text], file: IO[str]) -> None:
    console = Console(file=file, soft_wrap=True, highlight=False, markup=False, emoji=False)
    if console.is_terminal:
        for text in lines:
            console.print(text)
    else:
        file.writelines(f"{text.plain}\n" for text in lines)
        file.flush()


def _label(word: str, width: int = 10) -> tuple[str, str]:
    return word.ljust(width), _STYLES.get(word, "dim")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def analysis_lines(report: AnalysisReport) -> Iterator[Text]:
    for loop in report.loops:
        share = ""
        if report.profile and loop.seconds:
            share = f"  {loop.seconds:.3g} s, {min(loop.seconds / (report.profile.seconds or loop.seconds), 1):.0%}"
        yield _heading(loop, loop.verdict, report.root, share)
        yield from _findings(loop)
    yield from skipped_lines(report.skipped, report.root)
    counts = Counter(loop.verdict for loop in report.loops)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in ("parallel", "guarded", "serial", "unknown"))
    yield line("\n" if report.loops else "", (f"{_count(len(report.loops), 'loop')}: {tally}", "bold"))
    if profile := report.profile:
        yield line(
            f"The run took {profile.seconds:.3g} s, {profile.parallel_share:.0%} of it in parallel or guarded loops. "
            f"On {_count(profile.threads, 'thread')} that allows a speed-up of {profile.possible_speedup:.2f}x."
        )


def _heading(loop: Loop, word: str, root: str, suffix: str = "") -> Text:
    place = f"{from_here(root, loop.file)}:{loop.line}"
    nesting = f", depth {loop.depth}" if loop.depth > 1 else ""
    return line(_label(word), (place, "bold"), f" in {loop.function}{nesting}{suffix}  ", (loop.id, "dim"))


def _findings(loop: Loop) -> Iterator[Text]:
    for reason in loop.reasons:
        yield from _reason(reason, loop)
    clauses = [f"private: {', '.join(loop.private)}"] if loop.private else []
    clauses += [f"reduction: {reduction.name} ({reduction.op})" for reduction in loop.reductions]
    if clauses and loop.verdict in ("parallel", "guarded"):
        yield line(_INDENT, "; ".join(clauses))
    for assumption in loop.assumptions:
        yield line(_INDENT, ("assumes: ", "dim"), assumption)


def _reason(reason: Reason, loop: Loop) -> Iterator[Text]:
    place = "" if reason.line in (0, loop.line) else f"line {reason.line}: "
    yield line(_INDENT, place, reason.message, (f" [{reason.code}]", "dim"))
    if reason.accesses:
        accesses = ", ".join(f"`{access.text}` (line {access.line})" for access in reason.accesses)
        yield line(_INDENT, ("  accesses: ", "dim"), accesses)
    if reason.example:
        yield line(_INDENT, ("  example: ", "dim"), reason.example)
    if reason.remedy and not reason.remedy.startswith("none needed"):
        yield line(_INDENT, ("  remedy: ", "dim"), reason.remedy)


def skipped_lines(files: Sequence[Skipped], root: str) -> Iterator[Text]:
    for skipped in files:
        place = from_here(root, skipped.file) + (f":{skipped.line}" if skipped.line else "")
        yield line(("skipped".ljust(10), "red"), (place, "bold"), f": {skipped.message}")
        if skipped.remedy:
            yield line(_INDENT, ("remedy: ", "dim"), skipped.remedy)


def port_lines(report: PortReport) -> Iterator[Text]:
    """The verdict comes last, where a terminal leaves it in view."""
    for loop in sorted(report.loops, key=lambda loop: loop.changed):
        yield from _fate(loop, report.root)
    for kernel in report.kernels:
        place = f"{from_here(report.root, kernel.file)}:{kernel.line}"
        yield line(_label(kernel.form), (place, "bold"), f" {kernel.name}", ", never launched" * (kernel.ran is False))
        if kernel.why:
            yield line(_INDENT, kernel.why)
    yield from _data_plan(report.device, report.root) if report.device else ()
    yield from _decomposition(report.mpi, report.root) if report.mpi else ()
    yield from skipped_lines(report.skipped, report.root)
    yield line()
    if model := report.model:
        for stage in model.stages:
            detail = stage.detail.partition("\n")[0].rstrip(":")
            yield line(_label("stage"), (stage.name, "bold"), ": ", ", ".join(filter(None, (stage.outcome, detail))))
        tokens = f"{model.prompt_tokens:,} tokens in and {model.answer_tokens:,} out"
        yield line(
            _label("model"), f"{model.name}: {_count(model.requests, 'request')}, {tokens}; {model.cached} cached"
        )
    for check in report.checks:
        yield line(_label(check.status), (check.name, "bold"), f": {check.detail}" if check.detail else "")
    for withdrawn in report.withdrawn:
        yield line(("withdrawn".ljust(10), "red"), withdrawn)
    for note in report.notes:
        yield line(_label("note"), note)
    yield from _rooflines(report)
    if timings := report.timings:
        worker = "rank" if report.target == "mpi" else "thread"
        inner = f"; {timings.changed_code_speedup:.2f}x in the changed code" if timings.changed_code_speedup else ""
        yield line(
            _label("timing"),
            f"original {_timing(timings.original)}, port {_timing(timings.port)}: ",
            (f"{timings.speedup:.2f}x", "bold"),
            " on the GPU" if report.ran_on == "gpu" else f" on {_count(timings.threads, worker)}{inner}",
        )
    if report.mpi:
        yield line(_label("build"), "compile and link with mpicc, mpicxx or mpif90, and start it with mpiexec")
    if report.status == "verified" and report.build_flags:
        yield line(_label("build"), "add ", (" ".join(report.build_flags), "bold"), " to the compile and link commands")
    yield line("\n", (report.status, f"bold {_STYLES[report.status]}"), f": {report.summary}")


def _decomposition(mpi: MpiReport, root: str) -> Iterator[Text]:
    for split in mpi.splits:
        yield line(_label("split"), (f"{from_here(root, split.file)}:{split.line}", "bold"))
        for verb, uses in (("writes", split.writes), ("reads", split.reads)):
            yield from [line(_INDENT, f"a rank {verb} {'; '.join(uses)}")] if uses else ()
    for array in mpi.arrays:
        yield line(_label("array"), (array.name, "bold"), f" is {array.placement}: {array.why}")
    for one in mpi.gathers:
        place = f"{from_here(root, one.file)}:{one.line}"
        yield line(_label("streamed" if one.streamed else "gathered"), (one.array, "bold"), f" ({one.part}) at {place}")
    for run in mpi.runs:
        sent = (
            f"{_count(run.messages, 'message')} of {run.bytes:,} bytes in all, {_count(run.collectives, 'collective')}"
        )
        yield line(_label("counted"), f"{_count(run.ranks, 'rank')}: {sent}, {run.peak_bytes / 2**20:.0f} MiB a rank")


def _data_plan(device: DeviceReport, root: str) -> Iterator[Text]:
    for array in device.arrays:
        place = f"{from_here(root, array.file)}:{array.first_line}"
        yield line(_label("resident"), (array.extent, "bold"), f", from {place} through line {array.last_line}")
        yield line(_INDENT, "copied in" if array.copied_in else "not copied in", f": {array.why_in}")
        yield line(_INDENT, "copied out" if array.copied_out else "not copied out", f": {array.why_out}")
    for kernel in device.kernels:
        facts = [f"{kernel.collapsed} loops collapsed"] * (kernel.collapsed > 1)
        facts += [f"{kernel.intensity:.2g} operations a byte"] if kernel.intensity else []
        facts.append(f"uncoalesced: {', '.join(kernel.uncoalesced)}" if kernel.uncoalesced else "no uncoalesced access")
        yield line(_label("kernel"), (f"{from_here(root, kernel.file)}:{kernel.line}", "bold"), f": {'; '.join(facts)}")
    for one in device.compiled:
        spills = f"{one.spill_stores} bytes of spill stores and {one.spill_loads} of loads"
        memory = f"{one.stack} bytes of stack, {one.shared} of shared memory{' for tiles' * one.tiled}"
        yield line(_label("kernel"), (one.name, "bold"), f": {one.registers} registers, {spills}, {memory}")
    if times := device.times:
        yield from (line(_label("timing"), f"{loop}: {seconds:.3g} s") for loop, seconds in times.kernels.items())
        yield line(_label("timing"), f"transfers and the device's start: {times.transfers:.3g} s")
    for copy in device.transfers:
        place = f"{from_here(root, copy.file)}:{copy.line}"
        yield line(_label(copy.direction), (copy.extent, "bold"), f" at {place}: {copy.why}")


def _rooflines(report: PortReport) -> Iterator[Text]:
    if machine := report.machine:
        rates = f"{machine.peak / 1e9:.0f} GFLOP/s in double precision, {machine.bandwidth / 1e9:.0f} GB/s from memory"
        yield line(_label("machine"), rates)
    for loop in report.hot_loops:
        if roofline := loop.roofline:
            yield line(
                _label("roofline"),
                f"{from_here(report.root, loop.file)}:{loop.line} takes {_timing(loop.port or loop.original)}: ",
                f"{roofline.share:.0%} of the speed that {roofline.limit} allows",
            )


def _timing(timing: Timing) -> str:
    return f"{timing.seconds:.3g} s (spread {timing.spread:.2g} s, {_count(timing.runs, 'run')})"


def _fate(loop: PortedLoop, root: str) -> Iterator[Text]:
    yield _heading(loop, "changed" if loop.changed else "left", root, f" ({loop.verdict})")
    yield line(_INDENT, ": ".join(filter(None, (loop.action if loop.changed else "", loop.why))))
    if not loop.changed:
        for remedy in dict.fromkeys(r.remedy for r in loop.reasons if r.remedy and r.message in loop.why):
            if remedy not in loop.why:
                yield line(_INDENT, ("remedy: ", "dim"), remedy)
    for assumption in loop.assumptions if loop.changed else ():
        yield line(_INDENT, ("assumes: ", "dim"), assumption)
