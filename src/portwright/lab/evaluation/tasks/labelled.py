"""The built-in tasks whose answers are compared with a written label."""

import re
import textwrap

from portwright.lab.evaluation.samples import Sample
from portwright.lab.evaluation.tasks.executable import HOME, table

_CALL = re.compile(r"\s*(MPI_\w+\(.*\));\s*")


def without_calls(program: str) -> tuple[str, str]:
    """The program without the lines that are one MPI call, and those calls, each with the number of the line that
    it goes before."""
    kept: list[str] = []
    calls = []
    for line in program.splitlines(keepends=True):
        if call := _CALL.fullmatch(line):
            calls.append(f"({len(kept) + 1}, {call[1]})\n")
        else:
            kept.append(line)
    return "".join(kept), "".join(calls)


def mpi_calls() -> list[Sample]:
    split = {file: without_calls(file.read_text()) for file in sorted((HOME / "mpi").glob("*.c"))}
    return [
        Sample(file.stem, "mpi-calls", text, file=file.name, reference=calls) for file, (text, calls) in split.items()
    ]


def similarity() -> list[Sample]:
    def function(body: str) -> str:
        return f"long f(int n, const int *a)\n{{\n{textwrap.indent(body, '    ')}}}\n"

    return [
        Sample(
            f"{name}-{side}", "similarity", function(group["original"]), other=function(group[side]), reference=label
        )
        for name, group in table("similarity.toml").items()
        for side, label in (("same", "yes"), ("other", "no"))
    ]


def questions() -> list[Sample]:
    return [
        Sample(
            name,
            "question",
            entry["question"],
            other=entry.get("code", ""),
            choices=tuple(entry["choices"]),
            reference=entry["answer"],
        )
        for name, entry in table("questions.toml").items()
    ]
