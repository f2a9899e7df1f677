"""Builds one gallery program as each contender would, and runs the builds in turn."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from portwright.run import toolchain
from portwright.run.workers import cores
from portwright.source.files import Language
from portwright.source.includes import language_of

SERIAL, PORT, PARALLELIZER, POLLY = "gcc", "Portwright", "gcc's parallelizer", "Polly"
GRAPHITE = "gcc's parallelizer, with Graphite"
FLAGS = ("-O3", "-march=native")
_POLLY_FLAGS = ("-mllvm", "-polly", "-mllvm", "-polly-parallel", "-mllvm", "-polly-vectorizer=stripmine", "-lgomp")


@dataclass
class Runs:
    """A contender that fails the program's own check has no times."""

    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    failed: bool = False


def _llvm_compiler(language: Language) -> str | None:
    if language is not Language.FORTRAN:
        return toolchain.compiler(language, "clang")
    clang = toolchain.compiler(Language.C, "clang")
    return clang and toolchain.programs().get(Path(clang).name.replace("clang", "flang"))


def build(source: Path, port: Path | None, port_flags: Sequence[str], folder: Path) -> dict[str, Path]:
    """The binary of each contender that builds. With no `port`, Portwright's is the serial one."""
    language = language_of(source)
    assert language
    gcc, llvm = toolchain.require(language), _llvm_compiler(language)
    commands: dict[str, list[str | Path]] = {
        SERIAL: [gcc, source],
        PORT: [gcc, port, *port_flags] if port else [gcc, source],
        PARALLELIZER: [gcc, source, f"-ftree-parallelize-loops={cores()}"],
        GRAPHITE: [gcc, source, f"-ftree-parallelize-loops={cores()}", "-floop-parallelize-all"],
    }
    if llvm:
        commands[POLLY] = [llvm, source, *_POLLY_FLAGS]
    binaries = {}
    for number, (name, command) in enumerate(commands.items()):
        binary = folder / f"contender{number}"
        if not subprocess.run([*command, *FLAGS, "-o", binary, "-lm"], cwd=folder, capture_output=True).returncode:
            binaries[name] = binary
    return binaries


def run_in_turn(binaries: Mapping[str, Path], args: Sequence[str], rounds: int) -> dict[str, Runs]:
    env = {**os.environ, "OMP_NUM_THREADS": str(cores()), "OMP_PROC_BIND": "true"}
    found = {name: Runs() for name in binaries}
    for _ in range(rounds):
        for name, binary in binaries.items():
            started = time.perf_counter()
            # A child of this process would report our own peak memory, so GNU time starts it.
            ended = subprocess.run(["time", "-f", "%M", binary, *args], env=env, capture_output=True)
            runs = found[name]
            runs.seconds.append(time.perf_counter() - started)
            runs.peak_bytes = max(runs.peak_bytes, 1024 * int(ended.stderr.split()[-1]))
            runs.failed |= ended.returncode != 0
    return found
