"""Holds ports against their originals. All the ports of a batch share one program, so a port costs one function."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from portwright import runtime
from portwright.lab.loops import inputs, text
from portwright.lab.loops import kernel as k
from portwright.lab.loops.inputs import Input
from portwright.lab.loops.kernel import Kernel
from portwright.lab.loops.tally import Tally
from portwright.lab.loops.variants import Variant
from portwright.run import process, toolchain
from portwright.source.edits import Edit, apply_edits
from portwright.source.errors import UndecidedError
from portwright.source.files import Language

_TOLERANCES = {"double": 1e-10, "float": 1e-3, "long": 0.0}  # only for candidates that say they reorder
_THREADS = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false"}
_VALIDITY = ("-fsanitize=signed-integer-overflow,bounds", "-fsanitize-undefined-trap-on-error")
_SECONDS = 1800


@dataclass(frozen=True)
class Batch:
    """Kernels of one language in one file. `spans` are their places in `data`."""

    file: Path
    data: bytes
    spans: Mapping[Kernel, tuple[int, int]]

    @property
    def fortran(self) -> bool:
        return self.file.suffix != ".c"

    def ported(self, variants: Sequence[Variant], mark: str) -> bytes:
        """A file with only these variants' kernels, whose names end in `mark`."""
        kept = {variant.kernel for variant in variants}
        cuts = [Edit(self.file.name, *span, "") for kernel, span in self.spans.items() if kernel not in kept]
        data = apply_edits(self.data, [*cuts, *dict.fromkeys(edit for variant in variants for edit in variant.edits)])
        data = data if self.fortran else b"void pw_trace(int);\n" + data
        return re.sub(rb"\b(kernel_\d+|helpers)\b", rb"\1_" + mark.encode(), data)


def write_batch(kernels: Sequence[Kernel], folder: Path) -> Batch:
    data, spans = text.preamble(kernels).encode(), {}
    for kernel in kernels:
        start = len(data)
        data += text.function(kernel).encode()
        spans[kernel] = start, len(data)
    file = folder / f"kernels{text.suffix(kernels[0].style)}"
    file.write_bytes(data)
    return Batch(file, data, spans)


@dataclass(frozen=True)
class _Trial:
    """Without a `variant`, the original alone runs, to be compared with the interpreter."""

    kernel: Kernel
    inputs: Sequence[Input]
    variant: Variant | None = None
    function: str = "0"


class Bench:
    """Two builds compare values: one under the race detector, and an optimised one, where `simd` takes effect."""

    def __init__(self, batch: Batch, tally: Tally) -> None:
        self.batch, self.tally, self.folder = batch, tally, batch.file.parent
        self.wrong: set[tuple[int, int]] = set()
        self.entered: set[tuple[int, int]] = set()

    def hold(self, variants: Sequence[Variant], checksums: Mapping[Kernel, Mapping[Input, float]]) -> None:
        if (detector := toolchain.race_detector()) is None:
            raise UndecidedError("there is no race detector", "`portwright doctor` says how to install it")
        for name in {name for variant in variants for candidate in variant.candidates for name in candidate.headers}:
            (self.folder / name).write_bytes(runtime.header(name))
        language = Language.FORTRAN if self.batch.fortran else Language.C
        gcc, clang = toolchain.require(language), toolchain.require(language, "clang")
        checked = [*_VALIDITY, *["-fcheck=bounds"] * self.batch.fortran]
        self._must([gcc, "-O0", *checked, "-c", self.batch.file.name, "-o", "originals.o"])

        vectorised = [variant for variant in variants if not variant.only_threads]
        built = self._compile(vectorised, [gcc, "-O1", "-march=native", "-ffp-contract=off", "-fopenmp"], "fast")
        trials = [_Trial(kernel, list(sums)) for kernel, sums in checksums.items()]
        trials += [_Trial(v.kernel, _inputs(v, races=False), v, name) for v, name in built.items()]
        self._link(trials, [gcc, "-fopenmp"], "fast")
        self._run(trials, ["./fast"], _THREADS, checksums)

        flags = ["-O0", "-ffp-contract=off", "-fopenmp", "-fsanitize=thread"]
        threaded = [v for v in variants if v.threads and (v.kernel.seed, v.rank) not in self.wrong]
        built = self._compile(threaded, [clang, *flags], "raced")
        trials = [_Trial(v.kernel, _inputs(v, races=True), v, name) for v, name in built.items()]
        if trials:
            self._link(trials, [toolchain.require(Language.C, "clang"), *flags], "raced")
            settings = f"{detector.env['TSAN_OPTIONS']} halt_on_error=1 atexit_sleep_ms=0"
            self._run(trials, [*detector.prefix, "./raced"], {**detector.env, **_THREADS, "TSAN_OPTIONS": settings}, {})
        self.tally.count(*["ports whose new code ran"] * len(self.entered))

    def _must(self, command: Sequence[str | Path]) -> None:
        outcome = process.run(command, cwd=self.folder, timeout=_SECONDS)
        if not outcome.ok:
            raise RuntimeError(f"{command[0]} {outcome.describe()}: {outcome.stderr.decode()[:2000]}")

    def _compile(self, variants: Sequence[Variant], command: Sequence[str], build: str) -> dict[Variant, str]:
        """The name of each variant that compiles. A file that fails is halved until the culprits are found."""
        names: dict[Variant, str] = {}
        groups = [[v for v in variants if v.rank == rank] for rank in sorted({v.rank for v in variants})]
        for number, group in enumerate(groups):
            mark = f"{build}{number}"
            (self.folder / f"{mark}{self.batch.file.suffix}").write_bytes(self.batch.ported(group, mark))
            outcome = process.run([*command, "-c", mark + self.batch.file.suffix], cwd=self.folder, timeout=_SECONDS)
            if outcome.ok:
                names |= {variant: f"{variant.kernel.name}_{mark}" for variant in group}
            elif len(group) > 1:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
            else:
                errors = re.findall(r"(?i).*error.*", outcome.stderr.decode(errors="replace"))
                self._report(group[0], f"does not compile: {(errors or [outcome.describe()])[0]}")
        return names

    def _link(self, trials: Sequence[_Trial], command: Sequence[str], build: str) -> None:
        (self.folder / "trials.h").write_text(_table(trials))
        flags = ["-O2", "-ftree-vectorize", "-march=native", "-fno-tree-loop-distribute-patterns", "-I."]
        self._must([toolchain.require(Language.C), *flags, "-c", Path(__file__).with_name("driver.c")])
        objects = ["driver.o", "originals.o", *sorted(file.name for file in self.folder.glob(f"{build}*.o"))]
        self._must([*command, *objects, *["-lgfortran"] * self.batch.fortran, "-lm", "-o", build])

    def _run(
        self,
        trials: Sequence[_Trial],
        command: Sequence[str],
        env: Mapping[str, str],
        checksums: Mapping[Kernel, Mapping[Input, float]],
    ) -> None:
        numbered, number = _all_inputs(trials), -1
        while number + 1 < len(trials):
            number += 1
            outcome = process.run([*command, str(number)], cwd=self.folder, env=env, timeout=_SECONDS)
            for word, *rest in (line.split(" ", 2) for line in outcome.stdout.decode().splitlines()):
                number = int(rest[0]) if word == "trial" else number
                trial = trials[number]
                if word == "checksum":
                    given = numbered[int(rest[0])]
                    self._check_interpreter(trial.kernel, checksums[trial.kernel][given], float(rest[1]), given)
                elif word == "differs" and trial.variant:
                    self._report(trial.variant, f"differs: {rest[1]}, for {numbered[int(rest[0])]}")
                elif word == "entered" and trial.variant:
                    self.entered.add((trial.kernel.seed, trial.variant.rank))
            if not outcome.ok:
                how = "has a data race" if b"data race" in outcome.stderr else outcome.describe()
                if variant := trials[number].variant:
                    self._report(variant, how)
                else:
                    self.tally.report("broken", trials[number].kernel, f"the original {how}")

    def _check_interpreter(self, kernel: Kernel, interpreted: float, compiled: float, given: Input) -> None:
        """The oracle is only worth something if it ran the program that the compiler saw."""
        close = math.isclose(
            interpreted, compiled, rel_tol=1e-3 if kernel.style.element == "float" else 1e-9, abs_tol=1e-3
        )
        if not close and math.isfinite(compiled):
            self.tally.report("broken", kernel, f"the interpreter gives {interpreted}, not {compiled}, for {given}")

    def _report(self, variant: Variant, message: str) -> None:
        if (variant.kernel.seed, variant.rank) not in self.wrong:
            self.wrong.add((variant.kernel.seed, variant.rank))
            self.tally.report("wrong port", variant.kernel, f"{variant.label} {message}")


def _inputs(variant: Variant, *, races: bool) -> list[Input]:
    """Only restructured code has paths that need large sizes."""
    style = variant.kernel.style
    small = inputs.small_inputs(style)
    if races:
        given = [*small, *[inputs.MEDIUM] * variant.restructures]
    else:
        given = [*small, *(inputs.LARGE if variant.restructures else [inputs.MEDIUM])]
    return [inputs.fitted(one, style) for one in given]


def _all_inputs(trials: Sequence[_Trial]) -> list[Input]:
    return list(dict.fromkeys(given for trial in trials for given in trial.inputs))


def _table(trials: Sequence[_Trial]) -> str:
    numbered = _all_inputs(trials)
    names = dict.fromkeys(name for trial in trials for name in (trial.kernel.name, trial.function) if name != "0")
    lines = [f"enum {{ POOL = {inputs.POOL}, SHORT = {k.SHORT}, TARGETS = {k.TARGETS}, REACH = {k.REACH} }};"]
    lines += [f"kernel {name};" for name in names]
    lines.append("static const struct input inputs[] = {")
    for given in numbered:
        starts = ", ".join(map(str, given.starts.values()))
        lines.append(f"{{{given.n}, {given.m}, {given.p}, {given.steps}, {given.rows}, {{{starts}}}}},")
    lines.append("};\nstatic const struct trial trials[] = {")
    for trial in trials:
        style = trial.kernel.style
        reorders = trial.variant is not None and any(candidate.reorders for candidate in trial.variant.candidates)
        lines.append(
            f"{{{trial.kernel.name}, {trial.function}, {style.element.upper()}, {k.EXTENTS[style.rank]}, "
            f"{style.layout == 'rows':d}, {style.fortran:d}, {_TOLERANCES[style.element] * reorders}, "
            f"{{{''.join(f'{numbered.index(given)}, ' for given in trial.inputs)}-1}}}},"
        )
    return "\n".join([*lines, "};\n"])
