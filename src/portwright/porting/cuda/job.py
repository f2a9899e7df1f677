"""Translates a CUDA program, holds the result against the original, and falls back on fibers where it must."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.ir.device import Function
from portwright.porting import build_files
from portwright.porting.cuda import evidence
from portwright.porting.cuda.drafts import Draft, Drafter
from portwright.porting.cuda.judging import LENIENT_FLAGS, PORT_FLAGS, Judge, Verdict
from portwright.porting.results import Check, PortReport
from portwright.porting.translation import Translated, build_translation, check_can_build
from portwright.run import toolchain
from portwright.run.project import BuildError, Project, Recipe
from portwright.source.cuda_refusals import refuse_unsupported
from portwright.source.errors import InputError, UndecidedError
from portwright.source.files import CompileUnit, Language, decode
from portwright.verify.cuda import Examination, examine, uses_cuda
from portwright.verify.fusing import UNFUSED_FLAGS

_MAIN = re.compile(rb"\bmain\s*\(")
_MOST_BUILDS = 3
_NEEDS_LENIENCE = (
    f"The port is only right with {' '.join(LENIENT_FLAGS)}: the original reads memory as another type, or lets "
    "signed integers overflow."
)
_NEEDS_UNFUSED = (
    f"The results are identical only with {' '.join(UNFUSED_FLAGS)}: without them gcc fuses multiplications and "
    "additions despite -ffp-contract=off, and the last bits change."
)


@dataclass(frozen=True)
class _Tried:
    """`flags` are those that the verdict depends on, beside the usual ones."""

    draft: Draft
    verdict: Verdict
    flags: tuple[str, ...] = ()


def port_to_cpu(project: Project, progress: Callable[[str], None]) -> Translated:
    if not uses_cuda(project):
        remedy = "name the .cu files; for C, C++ and Fortran use --to openmp"
        raise InputError("--to cpu ports CUDA, and none of these files is CUDA", remedy, project.units[0].path)
    check_can_build(project)
    return _Job(project, progress).run()


class _Job:
    def __init__(self, project: Project, progress: Callable[[str], None]) -> None:
        self._project, self._progress = project, progress
        self._drafter = Drafter(project)
        self._withdrawn: list[str] = []
        self._why_fibers = ""

    def run(self) -> Translated:
        project = self._project
        if not project.own_build and not any(map(_MAIN.search, project.files.values())):
            return self._without_main()
        self._progress("Running the original on the emulator")
        judge = Judge(project)
        self._progress("Checking the original")
        try:
            examined = examine(project)
        except BuildError as error:
            examined = Examination(undecided=f"it does not build with the emulator's checks: {_first_error(error.log)}")
        try:
            best = self._best_draft(judge)
        except BuildError as error:
            raise UndecidedError(
                f"the port does not build: {error.message}", error.remedy, error.file, error.line
            ) from None
        draft, verdict = best.draft, best.verdict
        kernels = evidence.kernels(self._drafter, draft, judge, self._why_fibers)
        status, summary = evidence.outcome(verdict, kernels, examined, judge)
        flags = ["-std=c++17", "-O3", "-march=native", *PORT_FLAGS, *best.flags]
        notes = evidence.notes(verdict, examined, judge, self._drafter)
        notes += [_NEEDS_LENIENCE] * (LENIENT_FLAGS[0] in best.flags) + [_NEEDS_UNFUSED] * (
            UNFUSED_FLAGS[0] in best.flags
        )
        translation = draft.translation
        if build_files.uses_script(project):
            notes.append("Your build does not know the new names; the port's CMakeLists.txt builds them.")
            translation = build_files.with_cmake(project, translation, project.programs, flags, notes)
        report = self._report(
            status=status,
            summary=summary,
            kernels=kernels,
            checks=evidence.checks(verdict, kernels, examined, judge),
            notes=notes,
            build_flags=flags,
        )
        return Translated(report, translation)

    def _report(self, **fields: object) -> PortReport:
        common = {"target": "cpu", "loops": [], "ran_on": "emulator", "toolchain": toolchain.versions()}
        return PortReport.model_validate({**common, "withdrawn": self._withdrawn, **fields})

    def _first_draft(self) -> Draft:
        self._progress("Splitting the kernels")
        try:
            self._drafter.read()
        except InputError as error:
            self._why_fibers = f"clang could not read the program: {error.message}"
            return self._drafter.on_fibers()
        return self._drafter.split()

    def _best_draft(self, judge: Judge) -> _Tried:
        draft, barred = self._first_draft(), set[Function]()
        self._progress("Running the port against the original")
        split: _Tried | None = None
        for _ in range(_MOST_BUILDS):
            if not draft.lines:
                break
            try:
                split = _tried(draft, judge)
                break
            except BuildError as error:
                blamed = _blamed(draft, error.log)
                names = ", ".join(sorted({f"`{function.name}`" for function in blamed}))
                self._withdrawn.append(f"The split form of {names} did not compile: {_first_error(error.log)}")
                barred |= blamed
                draft = self._drafter.split(barred)
        else:
            draft, self._why_fibers = self._drafter.on_fibers(), "the split kernels did not compile"
        if split is None:
            return _tried(draft, judge)
        first = split.verdict
        if first.agrees and not first.unseen:
            return split
        self._progress("Trying again with every kernel on fibers")
        fibers = _tried(self._drafter.on_fibers(), judge)
        if not fibers.verdict.agrees or (first.agrees and len(fibers.verdict.unseen) >= len(first.unseen)):
            return split
        self._why_fibers = "the split kernels did not agree with the original"
        cause = first.difference or first.output.detail or first.unseen[0]
        self._withdrawn.append(f"The split kernels: {cause}")
        return fibers

    def _without_main(self) -> Translated:
        """Only a program knows how its kernels are launched, so no caller can be generated."""
        for file, data in self._project.files.items():
            refuse_unsupported(decode(data), self._project.root / file)
        draft = self._first_draft()
        translation, name = draft.translation, Path("portwright_main.cpp")
        units = (*translation.units, CompileUnit(self._project.root / name, Language.CPP))
        whole = replace(translation, files={**translation.files, name: b"int main() {}\n"}, units=units)
        build_translation(self._project, whole, Recipe(link_flags=("-Wl,--unresolved-symbols=ignore-all",))).discard()
        report = self._report(
            status="inconclusive",
            summary="The files translate and compile, but have no `main`, so nothing ran. Name with them a program "
            "that launches the kernels; a small test will do.",
            kernels=evidence.kernels(self._drafter, draft, None, self._why_fibers),
            checks=[Check(name=name, status="not-run", detail="there is no `main`") for name in evidence.CHECKS],
        )
        return Translated(report, translation)


def _tried(draft: Draft, judge: Judge) -> _Tried:
    """With as few further flags as make it agree."""

    def with_flags(flags: tuple[str, ...]) -> _Tried:
        return _Tried(draft, judge.judge(draft.translation, PORT_FLAGS + flags), flags)

    plain = with_flags(())
    if plain.verdict.agrees or not (both := with_flags(judge.unfused + LENIENT_FLAGS)).verdict.agrees:
        return plain
    fewer = map(with_flags, (judge.unfused, LENIENT_FLAGS) if judge.unfused else ())
    return next((each for each in fewer if each.verdict.agrees), both)


def _blamed(draft: Draft, log: str) -> set[Function]:
    """The split functions that the compiler's errors point to; all of them if it points to none."""
    places = re.findall(r"^([^\n:]+):(\d+):\d+: +(?:error|required from)", log, re.MULTILINE)
    blamed = {
        function
        for function, (name, lines) in draft.lines.items()
        if any(Path(file).name == name.name and int(line) in lines for file, line in places)
    }
    return blamed or set(draft.lines)


def _first_error(log: str) -> str:
    found = re.search(r"error: (.*)", log)
    return found[1][:200] if found else log.strip()[-200:]
