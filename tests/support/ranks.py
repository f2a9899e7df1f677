"""Decomposes programs without the verifier, and runs them on real MPI ranks."""

import os
import shutil
import subprocess
from pathlib import Path

from portwright.analysis.program import Analysis
from portwright.api.opening import load_sources, opened, settle, silent
from portwright.emit.mpi.program import Emitter
from portwright.emit.mpi.splits import Style
from portwright.plan.mpi.planner import Planner
from portwright.verify.mpi import layer
from portwright.verify.overlay import edited_files

COMPILERS = {".c": ("gcc", "mpicc"), ".cpp": ("g++", "mpicxx"), ".f": ("gfortran", "mpif90")}
COMPILERS[".f90"] = COMPILERS[".f"]


def decompose(sources, folder=None, style=None):
    """The plan; with a folder, the port is written there."""
    named, options = settle(sources, None, {})
    with opened(named, options, silent) as project:
        program = load_sources(project, silent).program
        emitter = Emitter(program, project.editable, style or Style())
        plan = Planner(Analysis(program, options), emitter.is_editable, emitter.objection, emitter.can_announce).plan(
            {}
        )
        if folder:
            edits, runtime = emitter.edits(plan)
            folder.mkdir()
            for source in sources:
                shutil.copy(source, folder)
            for name, data in {**edited_files(program, edits), **runtime}.items():
                (folder / Path(name).name).write_bytes(data)
        return plan


def compile_layer(folder):
    source = Path(layer.__file__).with_name("layer.c")
    subprocess.run(["mpicc", "-c", source, "-o", "layer.o"], cwd=folder, check=True)
    return folder / "layer.o"


def build(folder, sources, *flags, mpi):
    compiler = COMPILERS[sources[0].suffix][mpi]
    folder.mkdir(exist_ok=True)
    done = subprocess.run([compiler, "-O0", *sources, *flags, "-o", "program", "-lm"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return folder


def run(folder, ranks=0, *, args=(), stdin="", synchronous=False):
    """What can be seen of a run, and the layer's counts. Without ranks it is serial."""
    (folder / "input.txt").write_text("40\n")
    (folder / "output.txt").write_text("earlier\n")
    (log := folder / "log").write_bytes(b"")
    env = {**os.environ, layer.LOG: str(log), **(layer.SYNCHRONOUS if synchronous else {})}
    env |= {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    command = [*(["mpiexec", "-n", str(ranks)] if ranks else []), "./program", *map(str, args)]
    done = subprocess.run(command, cwd=folder, env=env, input=stdin, text=True, capture_output=True, timeout=300)
    seen = done.returncode, done.stdout, done.stderr, (folder / "output.txt").read_text()
    return seen, layer.read_counts(log.read_bytes())
