"""The program that stands in for a compiler while a project's own build runs."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from portwright.run import cuda, toolchain
from portwright.run.compiling import Driver, Setup
from portwright.run.process import Outcome
from portwright.source.commands import Command, parse_command
from portwright.source.files import Language
from portwright.source.nvcc import host_words, is_nvcc, nvcc_words

SETUP_VARIABLE = "PORTWRIGHT_BUILD"
LOG_NAME = "commands.jsonl"
# Set in the first build: to "any" if a source past any limit ends the job, and else to "expansion".
LIMITS_VARIABLE = "PORTWRIGHT_LIMITS"
REFUSAL_NAME = "refusal.json"

# CMake, Meson and configure try the compiler out; they must see it as it is.
_PROBE = re.compile(r"CMakeFiles/(CMakeTmp|CMakeScratch|Fortran[A-Z]|[\d.]+/)|meson-private|(^|[ /])conftest\b")


def _launch(argv: Sequence[str], cwd: Path) -> Outcome:
    """In the build's own session, so that ending the build ends the compiler."""
    done = subprocess.run(argv, cwd=cwd, capture_output=True, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr, 0.0)


def _nvcc_errand(compiler: str, words: Sequence[str], command: Command, setup: Setup) -> int | None:
    """Does what nvcc is asked that is neither compiling nor linking a program. None if it is one of those."""
    output, inputs = command.output, list(command.other_inputs)
    links_device, archives = ({*words} & {*names} for names in (("-dlink", "--device-link"), ("-lib", "--lib")))
    if not (links_device or archives or command.mode in ("other", "preprocess")):
        return None
    if setup.device == "gpu" or (not command.sources and not inputs and os.access(compiler, os.X_OK)):
        os.execv(compiler, [compiler, *words])
    host = toolchain.require(Language.CPP)
    if links_device:  # there is no device code to link
        argv = [host, "-c", "-xc++", os.devnull, "-o", output or "a_dlink.o"]
    elif archives:
        argv = ["ar", "rcs", output or "a.a", *inputs, *(source.name for source in command.sources)]
    elif command.sources:
        argv = [host, *cuda.header_flags("emulator", host_only=True), "-xc++", *host_words(words, Path.cwd())]
    else:
        print("nvcc: Portwright's CUDA emulator\nCuda compilation tools, release 12.0, V12.0.0")
        return 0
    return subprocess.run(argv, check=False).returncode


def _is_refused(command: Command, tree: Path, limits: str) -> bool:
    """Before the compiler can choke on it. The cause goes into a file, since a build may hide what is printed."""
    from portwright.run.screening import ExpansionError, refusals

    units = [unit for unit in command.units(Path.cwd()) if unit.path.is_relative_to(tree) and unit.path.is_file()]
    for error in refusals(units).values():
        if limits == "any" or isinstance(error, ExpansionError):
            (tree.parent / REFUSAL_NAME).write_text(
                json.dumps([error.message, error.remedy, str(error.file), error.line])
            )
            break
    return (tree.parent / REFUSAL_NAME).exists()


def main(compiler: str, words: Sequence[str]) -> int:
    # Taken out, so that a compiler that starts another, as ccache does, is watched once.
    settings = os.environ.pop(SETUP_VARIABLE, "")
    os.environ["PATH"] = os.pathsep.join(
        folder for folder in os.get_exec_path() if not (Path(folder) / ".portwright-wrappers").exists()
    )
    if settings:  # a compiler that is ended leaves its files
        os.environ["TMPDIR"] = str(Path(json.loads(settings)["tree"]).parent)
    cwd = Path.cwd()
    command = parse_command(compiler, words, cwd)
    if settings and is_nvcc(compiler) and not (os.access(compiler, os.X_OK) and _PROBE.search(f"{cwd}/ {words}")):
        if (status := _nvcc_errand(compiler, words, command, Setup(**json.loads(settings)))) is not None:
            return status
    elif not settings or command.mode == "other" or _PROBE.search(" ".join([f"{cwd}/", *words])):
        os.execv(compiler, [compiler, *words])
    setup = Setup(**json.loads(settings))
    if cwd.is_relative_to(setup.home) and not cwd.is_relative_to(Path(setup.tree).parent.parent):
        print(f"the build left its copy for {cwd}; use relative paths in it", file=sys.stderr)
        return 1
    if (limits := os.environ.get(LIMITS_VARIABLE)) and _is_refused(command, Path(setup.tree), limits):
        return 1
    if is_nvcc(compiler) and setup.device == "gpu":
        linking = [*setup.objects, *setup.link_flags] if command.mode == "link" else []
        outcome = _launch([compiler, *words, *nvcc_words([*setup.c_flags, *linking])], cwd)
    elif command.mode == "preprocess":
        fortran = command.sources[0].language is Language.FORTRAN
        outcome = _launch([compiler, *words, *(setup.fortran_flags if fortran else setup.c_flags)], cwd)
    else:
        outcome = Driver(compiler, cwd, setup, _launch).execute(command)
    sys.stdout.buffer.write(outcome.stdout)
    sys.stderr.buffer.write(outcome.stderr)
    if outcome.ok:
        with (Path(setup.tree).parent / LOG_NAME).open("ab", buffering=0) as log:
            log.write(json.dumps([compiler, str(cwd), words]).encode() + b"\n")
    return outcome.status if outcome.status >= 0 else 128 - outcome.status
