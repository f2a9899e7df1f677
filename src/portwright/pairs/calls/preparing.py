"""From two sides without a common main program to harnesses around their functions."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.pairs.baseline import Baseline
from portwright.pairs.benches import Bench, Benches
from portwright.pairs.calls import pairing
from portwright.pairs.calls.callers import with_callers
from portwright.pairs.calls.capturing import capture
from portwright.pairs.calls.declared import read_declarations
from portwright.pairs.calls.drivers import Drivers, harnesses
from portwright.pairs.calls.making import Call, Maker
from portwright.pairs.calls.replaying import Calls
from portwright.pairs.calls.signatures import Form, Signature
from portwright.pairs.coverage import reachable
from portwright.pairs.runner import Runner
from portwright.pairs.sides import Side
from portwright.pairs.targets import Model, Target
from portwright.run.project import open_project
from portwright.source.errors import InputError
from portwright.source.files import Language
from portwright.verify.faults import is_generated
from portwright.verify.harness.drivers import UndrivableError
from portwright.verify.harness.needs import Needs
from portwright.verify.probe import complaint

_REMEDY = "name a pair as FILE:FUNCTION, describe inputs with --input, or give a main program with --link"
_LAUNCH = "add a host function that launches the kernel and compare that, or give each side a main program"


def function_benches(original: Side, port: Side, ours: Target, theirs: Target, only: str = "") -> Benches:
    """With `only`, just that function, and just on captured arguments where it has such."""
    return _Functions(original, port, ours, theirs, only).prepare()


def _placed(side: Side, signature: Signature) -> Signature:
    return replace(signature, function=side.in_project(signature.function))


class _Functions:
    def __init__(self, original: Side, port: Side, ours: Target, theirs: Target, only: str) -> None:
        self._original, self._port, self._ours, self._theirs, self._only = original, port, ours, theirs, only
        self._options = original.project.options
        self._analysis = Analysis(original.program)
        self._found = Benches(remedy=_REMEDY)

    def prepare(self) -> Benches:
        if self._original.loaded.failures and not self._only:
            raise self._original.loaded.failures[0]
        for failure in self._port.loaded.failures:
            place = self._port.shown(os.path.relpath(self._port.root / (failure.file or ""), self._port.root))
            self._found.obstacles.append(f"the port cannot be read: {place}:{failure.line}: {failure.message}")
        if self._found.obstacles:
            self._found.remedy = "if it compiles, give a main program with --link; else fix it or give --port-flags"
            return self._found
        declared = read_declarations(self._options.input)
        makers: list[Maker] = []
        others: list[tuple[t.Function, t.Function, str]] = []
        for ours, theirs in self._without_kernels(self._pairs()):
            self._found.functions.append(ours.name + f" as {theirs.name}" * (ours.name != theirs.name))
            try:
                pair = pairing.pair_up(ours, theirs)
                needs = self._needs(pair)
                constants, letters = self._constants(ours, theirs)
                makers.append(Maker(len(makers), pair, needs, declared, constants, self._fixed(), letters))
            except UndrivableError as error:
                others.append((ours, theirs, str(error)))
        known = {each.name.lower() for maker in makers for each in maker.pair.original.parameters}
        if unknown := sorted(declared.keys() - known):
            remedy = f"name one of {', '.join(sorted(known))}" if known else "give a main program with --link"
            raise InputError(f"--input {unknown[0]}: no function of numbers and arrays has this argument", remedy)
        others += self._replayed(makers) if makers else []
        self._driven(others)
        if not self._found.benches and not self._found.obstacles:
            self._nothing_to_call()
        return self._found

    def _nothing_to_call(self) -> None:
        if self._original.model is Model.CUDA and pairing.own_functions(self._original.program):
            self._found.obstacles.append("the original has only device code, which the host cannot call")
            self._found.remedy = _LAUNCH
        else:
            self._found.obstacles.append("the original has neither a main program nor a function to call")

    def _without_kernels(self, pairs: list[tuple[t.Function, t.Function]]) -> list[tuple[t.Function, t.Function]]:
        """Called as a function, a kernel would run as one thread."""
        ours = {f for f, _ in pairs if pairing.is_kernel(self._original.program, f)}
        kept = [(f, g) for f, g in pairs if f not in ours and not pairing.is_kernel(self._port.program, g)]
        for first, second in pairs:
            if not any(function is first for function, _ in kept):
                name = (first if first in ours else second).name
                self._found.obstacles.append(f"{name} is a CUDA kernel, and only a launch says how many threads run it")
                self._found.remedy = _LAUNCH
        return kept

    def _named(self, side: Side, name: str) -> list[t.Function]:
        if not (found := pairing.functions_named(side.program, name)) and not self._only:
            names = ", ".join(dict.fromkeys(each.name for each in pairing.own_functions(side.program)))
            raise InputError(
                f"there is no function {name}",
                f"name one of: {names}",
                side.shown(side.project.relative(side.project.units[0].path)),
            )
        return found

    def _pairs(self) -> list[tuple[t.Function, t.Function]]:
        original, port = self._original, self._port
        everything = pairing.own_functions(original.program)
        wanted = self._only or original.function
        chosen = self._named(original, wanted) if wanted else pairing.entry_points(original.program)
        shared = {Path(path).absolute().resolve() for path in self._options.link}
        if port.function:
            theirs = self._named(port, port.function)
            fitting = [(f, g) for f in chosen for g in theirs if pairing.fits(f, g)]
            alike = [(f, g) for f, g in fitting if g in pairing.counterparts(f, everything, port.program)]
            if len(pairs := alike or fitting or [(f, g) for f in chosen for g in theirs]) > 1 and not wanted:
                raise InputError(
                    f"several functions could be the original of {port.function}", "name it as FILE:FUNCTION"
                )
            return pairs
        pairs, lost = [], []
        for function in (each for each in chosen if wanted or Path(each.span.file).resolve() not in shared):
            found = pairing.counterparts(function, everything, port.program)
            pairs += [(function, other) for other in found]
            lost += [function] * (not found)
        covered = reachable(original.program, [function for function, _ in pairs])
        for function in lost:
            if function.key in covered:
                self._found.notes.append(f"The port has no {function.name}; it was compared only through its callers.")
            else:
                self._found.obstacles.append(f"the port has no function that stands for {function.name}")
        live = reachable(port.program, [other for _, other in pairs])
        if not wanted and (
            extra := [
                f.name
                for f in pairing.entry_points(port.program)
                if f.key not in live and Path(f.span.file).resolve() not in shared
            ]
        ):
            self._found.notes.append(f"Nothing in the original stands for {', '.join(extra)}, which was not called.")
        return pairs

    def _needs(self, pair: pairing.Pair) -> Needs:
        """Raises unless the arguments are all that the function works on."""
        function = pair.original.function
        needs = Needs(self._analysis.trace(function, function.body))
        initial = {each.var: each.value for each in self._original.program.statics}
        for access in needs.accesses:
            var = access.place.root
            is_global = var.storage in (t.Storage.STATIC, t.Storage.THREAD) and (
                var in initial or var.exported or var.overlay
            )
            is_own = not var.constant and var.span.file in self._original.program.files
            if is_global and is_own and (access.write or initial.get(var) is None):
                raise UndrivableError(f"it uses the global variable {var.name}")
        for argument in pair.original.parameters:
            if argument.form is Form.ROWS and argument.levels[0] in needs.written:
                raise UndrivableError(f"it changes the pointers in {argument.name}")
        return needs

    def _fixed(self) -> dict[tuple[str, ...], int]:
        values = ((each.var.key, each.value) for each in self._original.program.statics)
        return {(key,): x.value for key, x in values if isinstance(x, t.Const | t.Symbol) and isinstance(x.value, int)}

    def _constants(self, ours: t.Function, theirs: t.Function) -> tuple[list[float], list[int]]:
        """The numbers in either function, in what it calls and in its directives; and the letters."""
        numbers: set[float] = set()
        letters: set[int] = set()
        for program, entry in ((self._original.program, ours), (self._port.program, theirs)):
            keys = reachable(program, [entry])
            for function in (each for each in program.functions if each.key in keys and not each.library):
                numbers.update(float(x) for mark in function.marks for x in re.findall(r"\b\d+\b", mark.text))
                for node in walk(*function.body):
                    if isinstance(node, t.Unary) and node.op == "-" and isinstance(node.operand, t.Const):
                        numbers.update([-node.operand.value] if isinstance(node.operand.value, int | float) else [])
                    elif isinstance(node, t.Const | t.Symbol) and isinstance(node.value, int | float):
                        numbers.add(node.value)
                    elif isinstance(node, t.Const) and isinstance(node.value, str) and len(node.value) == 1:
                        letters.add(ord(node.value) % 128)
                source = (
                    program.files[function.span.file].text(function.span) if function.span.file in program.files else ""
                )
                letters.update(map(ord, re.findall(r"'([A-Za-z])'", source)))
        return sorted(each for each in numbers if abs(each) < 2**31 - 1), sorted(letters)

    def _replayed(self, makers: Sequence[Maker]) -> list[tuple[t.Function, t.Function, str]]:
        """Returns the pairs for which this way does not work."""
        original, port = self._original, self._port
        pairs = [maker.pair for maker in makers]
        sized = [next((k for k, x in enumerate(p.original.arguments) if x.form is Form.SHAPED), 0) for p in pairs]
        try:
            callees = [(_placed(original, p.original), range(len(p.original.arguments)), 0) for p in pairs]
            runner = Runner(with_callers(original.project, original.program, callees), self._ours, {})
            twins = [(_placed(port, p.port), p.sources, k) for p, k in zip(pairs, sized, strict=True)]
            project = with_callers(port.project, port.program, twins)
        except UndrivableError as error:
            return [(p.original.function, p.port.function, str(error)) for p in pairs]
        if failure := runner.build_error(runner.recipe()):
            if is_generated(failure.file):
                why = f"its generated caller does not build: {complaint(failure.log)}"
                return [(p.original.function, p.port.function, why) for p in pairs]
            raise failure
        calls = Calls(Baseline(runner), makers, [call for maker in makers for call in self._captured(maker)])
        if calls.cases:
            entries = [maker.pair.port.function for maker in makers if maker not in calls.barren]
            self._found.benches.append(Bench(calls, project, self._theirs, entries))
        why = "on every input tried, the original fails, gives NaN or changes nothing that is compared"
        return [(maker.pair.original.function, maker.pair.port.function, why) for maker in calls.barren]

    def _captured(self, maker: Maker) -> list[Call]:
        original, drivers = self._original, [path.absolute() for path in self._options.capture]
        if not drivers and (not original.has_main or self._options.input):
            return []
        project = original.project
        if drivers:
            paths = [*(unit.path for unit in project.units), *drivers]
            project = open_project(paths, self._options, project.scratch / f"capture-{maker.number}")
        found = capture(original, Runner(project, self._ours, {}), maker)
        if isinstance(found, str):
            name = maker.pair.original.function.name
            self._found.notes.append(f"The arguments of {name} were made up, not captured: {found}.")
            return []
        return found

    def _driven(self, others: Sequence[tuple[t.Function, t.Function, str]]) -> None:
        """The harness of `port` serves where the two sides have the same types."""
        waiting = []
        for ours, theirs, why in others:
            to_c = ours.language is Language.CPP and theirs.language is Language.C
            if pairing.has_same_types(ours, theirs) and not to_c and not why.startswith("on every input"):
                waiting.append((ours, theirs))
            else:
                self._found.obstacles.append(f"{ours.name} could not be compared: {why}")
        while waiting:
            pairs = dict(reversed(waiting))
            waiting = [pair for pair in waiting if pairs[pair[0]] is not pair[1]]
            harness, project = harnesses(self._original, self._port, self._analysis, pairs)
            skipped = {function: harness.skipped[function.key] for function in pairs if function.key in harness.skipped}
            self._found.obstacles += [f"{f.name} could not be compared: {why}" for f, why in skipped.items()]
            if harness.checks:
                inputs = Drivers(Baseline(Runner(harness.project, self._ours, {})), harness.checks)
                entries = [theirs for ours, theirs in pairs.items() if ours not in skipped]
                self._found.benches.append(Bench(inputs, project, self._theirs, entries))
