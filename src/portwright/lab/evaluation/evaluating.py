"""`evaluate` and `pipeline`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from portwright.api.opening import PathLike, Progress, silent
from portwright.engines.model.mpi_calls import read_calls
from portwright.lab.evaluation import tables
from portwright.lab.evaluation.leaderboard import Leaderboard, leaderboard
from portwright.lab.evaluation.log import NAME, Record, open_log, read_log
from portwright.lab.evaluation.reading import code_of, read_directive, read_label
from portwright.lab.evaluation.runner import Runner
from portwright.lab.evaluation.samples import WRITES_CODE, Sample, Task
from portwright.lab.evaluation.solvers import open_solver
from portwright.lab.evaluation.tasks import load_tasks
from portwright.pairs.text import is_fortran
from portwright.run import cache
from portwright.run.process import stopping_on_signals
from portwright.run.scratch import scratch_folder
from portwright.run.writing import write_named
from portwright.source.config import find_config, resolve_options
from portwright.source.errors import InputError
from portwright.source.extras import require_extra
from portwright.source.options import Options


def settings(config: PathLike | None, given: Mapping[str, Any]) -> Options:
    return resolve_options(given, Path(config) if config else find_config(Path.cwd()), chosen=True)


def evaluate(
    *tasks: PathLike | Iterable[PathLike],
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Leaderboard:
    """Scores each `solver` on each task. With `log`, a folder, the run can be resumed, and the leaderboard also has
    the solvers that ran there before; with no task, it is that log's."""
    require_extra("eval", "evaluation", "sacrebleu", "codebleu", "tree_sitter_cpp")
    chosen = settings(config, options)
    names = [str(name) for each in tasks for name in ([each] if not isinstance(each, list | tuple) else each)]
    for file in filter(None, (chosen.csv, chosen.html)):
        if file.is_dir() or not (file.parent.is_dir() or file.parent == chosen.log):
            raise InputError("the leaderboard cannot be written here", "name a file in a folder that exists", file)
    if names:
        records = _run(_selected(names, chosen), chosen, progress or silent)
    elif not (records := list(read_log(chosen.log).values()) if chosen.log else []):
        remedy = f"name one, or give --log a folder with a {NAME}; `portwright eval --list` names the built-in tasks"
        raise InputError("no task was given", remedy)
    board = leaderboard(records)
    if chosen.csv:
        write_named(chosen.csv, tables.to_csv(board).encode("utf-8-sig"))
    if chosen.html:
        write_named(chosen.html, tables.to_html(board).encode())
    return board


def _loaded(name: str, options: Options) -> list[Task]:
    return load_tasks(name, options.to[-1] if options.to else "", run_pairs=options.run_pairs)


def _selected(names: Sequence[str], options: Options) -> list[Task]:
    tasks: dict[str, Task] = {}
    for task in (task for name in names for task in _loaded(name, options)):
        if tasks.setdefault(task.name, task) != task:
            raise InputError(f"two tasks are named {task.name}", "rename one of them")
    ids = {sample.id for task in tasks.values() for sample in task.samples}
    if unknown := [name for name in options.sample if name not in ids]:
        raise InputError(f"no sample is named `{unknown[0]}`", "`portwright eval TASK --list` names them")
    return [replace(task, samples=_drawn(task.samples, options)) for task in tasks.values()]


def _drawn(samples: Sequence[Sample], options: Options) -> tuple[Sample, ...]:
    """A larger limit with the same seed keeps the samples of a smaller one."""
    named = [sample for sample in samples if not options.sample or sample.id in options.sample]
    shuffled = sorted((sample.id for sample in named), key=lambda name: cache.key(options.seed, name))
    drawn = set(shuffled[: options.limit])
    return tuple(sample for sample in named if sample.id in drawn)


def _run(tasks: Sequence[Task], options: Options, progress: Progress) -> list[Record]:
    names = dict.fromkeys([*options.solver, *filter(None, [options.model])] or ["compiler"])
    solvers = [open_solver(name, options) for name in names]
    cache.trim()
    with stopping_on_signals(), ExitStack() as stack:
        folder = options.log or stack.enter_context(scratch_folder())
        log = stack.enter_context(open_log(folder))
        Runner(log, options, progress, stack).run(tasks, solvers)
    wanted = {(task.name, sample.id, sample.digest) for task in tasks for sample in task.samples}
    places = {task.name: place for place, task in enumerate(tasks)}
    records = (each for each in log.records.values() if (each.task, each.sample, each.digest) in wanted)
    return sorted((each for each in records if each.attempt < options.attempts), key=lambda each: places[each.task])


class Pipeline:
    """One task and one solver. Call it with an input of your own, or `evaluate` it on the task's samples."""

    def __init__(self, task: PathLike, model: str, options: Mapping[str, Any]) -> None:
        self._task, self._model, self._options = str(task), model, dict(options)
        chosen = settings(self._options.get("config"), {k: v for k, v in options.items() if k != "config"})
        self.samples = [sample for each in _loaded(self._task, chosen) for sample in each.samples]
        self._solver = open_solver(model, chosen)

    def evaluate(self, **options: Any) -> Leaderboard:
        return evaluate(self._task, **{**self._options, **options, "solver": self._model, "model": ""})

    def __call__(
        self,
        input: str | Sample,
        other: str = "",
        *,
        file: str = "input.c",
        line: int = 1,
        prompt: str = "",
        choices: Sequence[str] = (),
    ) -> str:
        """The solver's answer, which nothing has verified: code, a directive, MPI calls, yes or no, or a letter.
        It is empty if there was none."""
        like = self.samples[0]
        if not isinstance(sample := input, Sample):
            if not 0 < line <= sample.count("\n") + 1:
                raise InputError(f"the input has no line {line}", "give the line of the loop, from 1")
            sample = Sample("input", like.kind, sample, prompt, file, like.target)
            sample = replace(sample, other=other, line=line, choices=tuple(choices))
        if (answer := self._solver.solve(sample, 0)) is None:
            raise InputError(f"{self._solver.name} does not take this task", "name a model")
        if sample.kind in WRITES_CODE:
            return code_of(sample, answer)
        if sample.kind == "directive":
            sentinel, directive = (
                "!$omp" if is_fortran(Path(sample.file)) else "#pragma omp",
                read_directive(answer.text),
            )
            return f"{sentinel} {directive.mark.text}" if directive else ""
        if sample.kind == "mpi-calls":
            return "".join(f"({number}, {call})\n" for number, call in read_calls(answer.text))
        return answer.text if sample.kind == "question" and not sample.choices else read_label(sample, answer.text)


def pipeline(task: PathLike, model: str = "compiler", **options: Any) -> Pipeline:
    """`task` and `model` are named as for `portwright eval`, whose options it takes as keywords."""
    return Pipeline(task, model, options)
