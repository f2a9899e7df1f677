"""Generated loops, labelled by the oracle that records every access. It shares no code with the analysis."""

import re
from collections.abc import Iterator
from dataclasses import replace

from portwright.lab.evaluation.samples import Sample
from portwright.lab.evaluation.tasks.executable import table
from portwright.lab.loops import text
from portwright.lab.loops.generator import generate
from portwright.lab.loops.kernel import Kernel, Loop, loops_of


def labelled_loops(task: str) -> Iterator[tuple[Sample, Kernel, Loop]]:
    for name, label in table("loops.toml")[task].items():
        seed, line = map(int, name.split("-"))
        kernel = generate(seed)
        preamble = text.preamble([kernel])
        lines = (preamble + text.function(kernel)).splitlines(keepends=True)
        own = range(preamble.count("\n"), len(lines))
        starts = [number for number in own if re.match(r" +(for \(|do )", lines[number])]
        loop = list(loops_of(kernel.body))[starts.index(line - 1)]
        indent = lines[line - 1][: -len(lines[line - 1].lstrip())]
        end = next(n for n in range(line, len(lines)) if lines[n].rstrip() in (f"{indent}}}", f"{indent}end do"))
        alone = "".join(each.removeprefix(indent) for each in lines[line - 1 : end + 1])
        file = f"kernel{text.suffix(kernel.style)}"
        yield Sample(name, "parallel", "".join(lines), file=file, reference=label, line=line, other=alone), kernel, loop


def parallelism() -> list[Sample]:
    return [sample for sample, _, _ in labelled_loops("parallelism")]


def directives() -> list[Sample]:
    samples = []
    for sample, kernel, loop in labelled_loops("directives"):
        # These indices are private whether or not a clause says so.
        inner = loops_of(loop.body) if kernel.style.fortran or kernel.style.declares_indices else ()
        optional = sorted({loop.index, *(each.index for each in inner)})
        samples.append(replace(sample, kind="directive", optional=tuple(optional)))
    return samples
