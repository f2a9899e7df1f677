"""The time that a program spends in each loop, from samples of its call stack."""

import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from portwright.analysis.facts import LoopFacts, Verdict
from portwright.analysis.program import Analysis
from portwright.porting import results
from portwright.run import process
from portwright.run.project import Project, Recipe
from portwright.run.workers import cores
from portwright.source.errors import UndecidedError
from portwright.source.options import Options
from portwright.verify.executable import NATIVE
from portwright.verify.reference import check_ended

Line = tuple[str, int]

_ADDRESS = re.compile(r"0x[0-9a-f]+")
_LINE = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")


def profile_loops(
    project: Project, analysis: Analysis, options: Options, progress: Callable[[str], None]
) -> tuple[dict[str, float], results.Profile]:
    """A loop's seconds include those of the loops and calls inside it."""
    if not (addr2line := shutil.which("addr2line")):
        raise UndecidedError("addr2line is not installed, so loops cannot be timed", "install binutils")
    progress("Running the program to time its loops")
    record = project.scratch / "samples"
    record.write_bytes(b"")
    build = project.build({}, Recipe(flags=("-g",), link_flags=("-ldl",), extra=(NATIVE / "sampler.c",)))
    seconds = 0.0
    for case in project.cases:
        result = build.run(case, {"PW_SAMPLES": str(record), "OMP_NUM_THREADS": "1"}, options.timeout)
        check_ended(project, case, result)
        seconds += result.seconds
    stacks = Counter(tuple(line.split("\t")[:-1]) for line in os.fsdecode(record.read_bytes()).splitlines())
    lines = _source_lines(addr2line, {frame for stack in stacks for frame in stack})
    build.discard()

    loops = analysis.loops()
    loops_at = _loops_by_line(project, analysis, loops)
    hits: Counter[str] = Counter()
    parallel = 0
    for stack, samples in stacks.items():
        inside = {facts.loop.id: facts for frame in stack for line in lines.get(frame, ()) for facts in loops_at(line)}
        hits.update(dict.fromkeys(inside, samples))
        parallel += samples * any(facts.verdict in (Verdict.PARALLEL, Verdict.GUARDED) for facts in inside.values())
    total = max(1, stacks.total())
    share, threads = parallel / total, cores()
    profile = results.Profile(
        seconds=seconds, parallel_share=share, threads=threads, possible_speedup=1 / (1 - share + share / threads)
    )
    return {facts.loop.id: seconds * hits[facts.loop.id] / total for facts in loops}, profile


def _source_lines(addr2line: str, frames: Iterable[str]) -> dict[str, list[Line]]:
    """For each frame its line, and the lines of the calls that were inlined to reach it."""
    offsets: dict[str, list[str]] = defaultdict(list)
    for frame in frames:
        offset, _, binary = frame.partition("@")
        offsets[binary].append(offset)
    found: dict[str, list[Line]] = defaultdict(list)
    for binary, own in offsets.items():
        output = process.run([addr2line, "-a", "-i", "-e", binary], stdin="\n".join(own).encode() + b"\n").stdout
        frame = ""
        for text in os.fsdecode(output).splitlines():
            if _ADDRESS.fullmatch(text):
                frame = f"{int(text, 16):x}@{binary}"
            elif match := _LINE.fullmatch(text):
                found[frame].append((os.path.normpath(match[1]), int(match[2])))
    return found


def _loops_by_line(
    project: Project, analysis: Analysis, loops: Iterable[LoopFacts]
) -> Callable[[Line], list[LoopFacts]]:
    by_name: dict[str, dict[int, list[LoopFacts]]] = defaultdict(lambda: defaultdict(list))
    for facts in loops:
        span = facts.loop.span
        length = analysis.program.files[span.file].data.count(b"\n", span.start, span.end - 1)
        for line in range(span.line, span.line + length + 1):
            by_name[os.sep + os.path.relpath(span.file, project.root)][line].append(facts)
    names = sorted(by_name, key=len, reverse=True)

    def loops_at(line: Line) -> list[LoopFacts]:
        # The build ran in a copy, so only the end of the path is the same.
        name = next((name for name in names if (os.sep + line[0]).endswith(name)), None)
        return by_name[name].get(line[1], []) if name else []

    return loops_at
