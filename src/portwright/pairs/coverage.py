"""Which lines and branches of the port ran, by gcov, and whether its changes were among them."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.pairs.outline import Outline
from portwright.pairs.results import Coverage
from portwright.pairs.text import code_of, directives
from portwright.pairs.trial import Trial
from portwright.run.project import BuildError
from portwright.verify.gcov import Counts, Line, counting, find_gcov, read_counts
from portwright.verify.probe import complaint

_SHARES_WORK = re.compile(
    rb"omp\s+(?!end|declare)[a-z\s]*\b(parallel|for|do|target|simd|task|taskloop|workshare|loop)\b"
)
_KERNEL = re.compile(rb"\b__global__\b")
_NEARBY = 8
_MOST_ROUNDS = 3


def measure(trial: Trial, changed: Mapping[Path, set[int]]) -> Counts | str:
    """Or the reason why not. A harness gets more inputs for as long as they reach more of the changed code."""
    if (gcov := find_gcov()) is None:
        return "gcov was not found"
    runner, inputs = trial.runner, trial.inputs
    with tempfile.TemporaryDirectory(dir=runner.project.scratch) as folder:
        try:
            build = runner.project.build(runner.overlay, counting(runner.target.host, folder))
        except BuildError as error:
            return f"the port does not build for gcov: {complaint(error.log)}"
        for stale in Path(folder).glob("*.gcda"):  # from programs that the build itself ran
            stale.unlink()
        done, best = 0, (-1, -1)
        for left in reversed(range(_MOST_ROUNDS + 1)):
            results = [build.run(case, runner.target.watched.env, trial.limit(case)) for case in inputs.cases[done:]]
            done, counts = len(inputs.cases), read_counts(gcov, Path(folder), trial.port.project)
            found = summary(counts, changed, trial)
            reached = found.lines_run, found.branches_taken
            if not left or reached in (best, (found.lines, found.branches)) or not inputs.extend():
                break
            best = reached
        build.discard()
    if late := next((result for result in results if result.timed_out or result.status < 0), None):
        return f"built for gcov, the port {late.describe()}"
    return counts if counts.lines else "gcov got no data; it needs a build by gcc, and a program that exits normally"


def summary(counts: Counts, changed: Mapping[Path, set[int]], trial: Trial) -> Coverage:
    own = sorted(line for line in counts.lines if line[1] in changed.get(line[0], ()))
    # The branches on a directive are the runtime's, such as whether iterations are left over.
    runtime = {(name, k) for name in changed for lines, _ in directives(name, trial.files[name]) for k in lines}
    taken = [n for line in own if line not in runtime for n in counts.branches.get(line, Counter()).values()]
    starts = [line for k, line in enumerate(own) if not counts.lines[line] and (not k or counts.lines[own[k - 1]])]
    return Coverage(
        lines=len(own),
        lines_run=sum(counts.lines[line] > 0 for line in own),
        branches=len(taken),
        branches_taken=sum(map(bool, taken)),
        missed=[trial.port.place(*line) for line in starts],
    )


def affected_lines(trial: Trial, outline: Outline, entries: Sequence[t.Function]) -> dict[Path, set[int]]:
    """The changed lines, and the loops under changed directives. With `entries`, only in what those can call."""
    changed = {name: set(lines) for name, lines in trial.port.changed.items()}
    live = reachable(trial.port.program, entries) if entries else None
    for extent in outline.extents:
        lines = changed.get(extent.file, set())
        if extent.loop and extent.lines.start < extent.loop.span.line and extent.lines.start in lines:
            lines.update(extent.lines)
    for extent in outline.extents:
        if live is not None and extent.function.key not in live and not _shares_text(extent.function, live, outline):
            changed.get(extent.file, set()).difference_update(extent.lines)
    return changed


def _shares_text(function: t.Function, live: set[str], outline: Outline) -> bool:
    """As two instances of a template do."""
    return any(other.function.key in live and other.function.span.contains(function.span) for other in outline.extents)


def reachable(program: t.Program, entries: Sequence[t.Function]) -> set[str]:
    functions = {function.key: function for function in program.functions}
    waiting = [*entries, *(function for function in program.functions if function.address_taken)]
    live = {function.key for function in waiting}
    while waiting:
        caller = waiting.pop()
        keys = {node.key for node in walk(*caller.body) if isinstance(node, t.Call)}
        keys |= {function.key for function in program.functions if function.host == caller.key}
        waiting += [functions[key] for key in keys - live if key in functions]
        live |= keys
    return live


def constructs(trial: Trial, changed: Mapping[Path, set[int]], counts: Counts) -> Iterator[tuple[Line, bool]]:
    """Each changed parallel construct or kernel that was compiled, and whether it ran."""
    for name, lines in changed.items():
        data = trial.files[name]
        heads = [span for span, text in directives(name, data) if _SHARES_WORK.search(text)]
        heads += [range(k, k + 1) for k, line in enumerate(code_of(name, data).split(b"\n"), 1) if _KERNEL.search(line)]
        for head in (head for head in heads if lines.intersection(head)):
            after = [(name, k) for k in range(head.start, head.stop + _NEARBY) if (name, k) in counts.lines]
            if after:
                yield (name, head.start), any(counts.lines[line] for line in after[: 1 + (after[0][1] in head)])
