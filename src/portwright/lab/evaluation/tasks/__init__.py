"""Tasks by name or by path. The folders here hold what the built-in ones are made from."""

import difflib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from portwright.lab.evaluation.samples import Sample, Task
from portwright.lab.evaluation.tasks import executable, folders, labelled, lines, loops
from portwright.source.errors import InputError

BUILT_IN: dict[str, Callable[[], Sequence[Sample]]] = {
    **{f"gallery-{to}": partial(executable.gallery, to) for to in ("openmp", "offload", "cuda", "mpi", "cpp")},
    **{f"kernels-{to}": partial(executable.kernels, to) for to in ("openmp", "offload", "cuda")},
    "petsc": executable.petsc,
    "parallelism": loops.parallelism,
    "directives": loops.directives,
    "mpi-calls": labelled.mpi_calls,
    "similarity": labelled.similarity,
    "openmp-questions": labelled.questions,
}


def load_tasks(name: str, target: str = "", *, run_pairs: bool = False) -> list[Task]:
    """`name` is a built-in task or group, a JSON Lines file, a folder, or `SOURCES,REFERENCES`."""
    if chosen := [each for each in BUILT_IN if each == name or (name in ("gallery", "kernels") and name in each)]:
        return [Task(each, tuple(BUILT_IN[each]())) for each in chosen]
    path = Path(name).expanduser()
    if path.is_dir():
        samples = folders.read_folder(path)
    elif path.exists():
        samples = lines.read_json_lines(path, target)
    elif name.count(",") == 1:
        path, references = (Path(part).expanduser() for part in name.split(","))
        samples = lines.read_pairs(path, references, target, run=run_pairs)
    else:
        close = difflib.get_close_matches(name, BUILT_IN, n=1)
        remedy = f"did you mean `{close[0]}`?" if close else "`portwright eval --list` names the built-in ones"
        raise InputError(f"`{name}` is no task, file or folder", remedy)
    if not samples:
        raise InputError("this task has no samples", "check that the file is the one you meant", path)
    return [Task(path.resolve().name, tuple(samples))]
