"""Two sides made runnable on the same inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from portwright.ir import tree as t
from portwright.pairs.baseline import Baseline
from portwright.pairs.inputs import Inputs
from portwright.pairs.runner import Runner
from portwright.pairs.sides import Side
from portwright.pairs.targets import Target
from portwright.run.project import Case, Project
from portwright.source.errors import InputError

_READS_A_SIZE = re.compile(
    rb"(?i)\b(ato[il]l?|strto\w+|sto[il])\s*\(\s*argv\s*\[\s*1\s*\]|get_command_argument\s*\(\s*1\b"
)
_GUESSES = tuple(Case((size,)) for size in ("33", "7", "1"))


@dataclass(frozen=True)
class Bench:
    """`port` is the port's whole program. `entries` are the functions of it that a harness calls."""

    inputs: Inputs
    port: Project
    target: Target
    entries: Sequence[t.Function] = ()


@dataclass
class Benches:
    """Each obstacle says what could not be compared. `functions` names the pairs."""

    benches: list[Bench] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    remedy: str = ""
    functions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def program_bench(original: Side, port: Side, ours: Target, theirs: Target) -> Bench:
    options = original.project.options
    if options.input or options.capture:
        raise InputError("--input and --capture are for functions", "name them as FILE:FUNCTION, or use --args")
    baseline = Baseline(Runner(original.project, ours, {}))
    for case in original.project.cases:
        baseline.first(case)
    takes_a_size = all(any(map(_READS_A_SIZE.search, side.files.values())) for side in (original, port))
    guesses = _GUESSES if takes_a_size and not (options.args or options.run or options.stdin) else ()
    return Bench(Inputs(baseline, original.project.cases, guesses), port.project, theirs)
