"""Functions that take records or use global variables. The harness that `port` generates calls both sides."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from portwright.analysis.program import Analysis
from portwright.ir import tree as t
from portwright.pairs.inputs import Failure, Inputs, Located, Retry
from portwright.pairs.sides import Side
from portwright.run.project import Case, Project
from portwright.source.files import CompileUnit, Language, decode, encode
from portwright.verify.harness import Harness, c_drivers, fortran_drivers, generate_harness
from portwright.verify.harness.program import MAIN
from portwright.verify.transcript import tokens

# Large arrays are also printed as hashes, which any rounding changes; smaller calls print every value.
_HASHES = r"bytes from \d+: hash_"


def _without_main(project: Project) -> Project:
    def renamed(unit: CompileUnit) -> CompileUnit:
        return unit if unit.language is Language.FORTRAN else replace(unit, flags=(*unit.flags, "-Dmain=pw_no_main"))

    options = project.options.model_copy(update={"ignore": (*project.options.ignore, _HASHES)})
    return replace(project, units=tuple(map(renamed, project.units)), options=options)


def harnesses(
    original: Side, port: Side, analysis: Analysis, pairs: Mapping[t.Function, t.Function]
) -> tuple[Harness, Project]:
    """The original's harness, and the port with the same one."""
    pairs = {original.in_project(ours): theirs for ours, theirs in pairs.items()}
    overlaps = original.project.options.overlap
    harness = generate_harness(analysis, pairs, _without_main(original.project), overlaps=overlaps)
    twin = _without_main(port.project)
    for unit in harness.project.units if harness.checks else ():
        if (name := harness.project.relative(unit.path)) in original.files:
            continue
        text = decode(harness.project.files[name])
        if name.name == MAIN:
            twin = twin.with_main(MAIN, encode(text))
        elif unit.language is Language.FORTRAN:
            twin = twin.with_main(name.name, encode(_renamed(text, pairs)), flags=fortran_drivers.FLAGS)
        else:
            inclusion, _, drivers = text.partition("\n")
            ours = next(f for f in pairs if c_drivers.inclusion(c_drivers.unit_of(original.project, f)) == inclusion)
            theirs = c_drivers.unit_of(port.project, port.in_project(pairs[ours]))
            flags: tuple[str, ...] = ("-w",)
            if theirs.language is Language.CPP:
                flags += ("-fno-access-control", "-fpermissive")
                drivers = re.sub(r"(?m)^void pw_driver", 'extern "C" void pw_driver', drivers).replace(
                    "__auto_type", "auto"
                )
            path = theirs.path.with_name(name.stem + c_drivers.suffix_of(theirs))
            text = f"{c_drivers.inclusion(theirs)}\n{_renamed(drivers, pairs)}"
            twin = twin.with_main(path, encode(text), [theirs.path], flags=flags)
    return harness, twin


def _renamed(text: str, pairs: Mapping[t.Function, t.Function]) -> str:
    for ours, theirs in pairs.items():
        if ours.language is Language.FORTRAN and ours.module and theirs.module:
            text = text.replace(f"use {ours.module},", f"use {theirs.module},")
            text = re.sub(rf"(?m)=> {re.escape(ours.use_name)}$", f"=> {theirs.use_name}", text)
        else:
            text = re.sub(rf"(?<![\w'\"]){re.escape(ours.name)}\b(?=\(|$)", theirs.name, text, flags=re.MULTILINE)
    return text


class Drivers(Inputs):
    """The calls are built into the program, in order of size, and each prints a heading."""

    made_up = True

    def describe(self) -> str:
        output = self.baseline.first(self.cases[0]).stdout
        return f"{sum(line.startswith(b'== ') for line in output.splitlines()):,} calls"

    def varied(self) -> Iterator[Case]:
        return iter(())

    def shrink(self, failure: Failure, retry: Retry) -> Failure:
        return failure

    def locate(self, failure: Failure) -> Located:
        found = failure.compared
        lines = decode(failure.result.stdout).split("\n")
        if found.stream not in ("", "standard output"):
            return Located(self.describe(), found)
        lines = [line for line in lines if not re.search(_HASHES, line)][: found.row + 1 if found.stream else None]
        heading = next((line[3:] for line in reversed(lines) if line.startswith("== ")), "")
        if found.stream and not found.is_text and (start := re.match(r"(.*?)(?:\[(\d+)\])?: ", lines[-1])):
            offset = found.column - len(tokens(encode(start[0])))
            found = replace(found, place=start[1] + (f"[{int(start[2]) + offset}]" if start[2] else ""))
        return Located(heading, found, heading.partition(",")[0])
