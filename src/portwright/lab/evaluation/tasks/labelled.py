"""The built-in tasks whose answers are compared with a written label."""

import textwrap

from portwright.engines.model.mpi_calls import read_calls
from portwright.engines.model.outlines import bare
from portwright.lab.evaluation.samples import Sample
from portwright.lab.evaluation.tasks.executable import HOME, table
from portwright.lab.statements import lone_mpi_calls, without_statements


def without_calls(program: str) -> tuple[str, str]:
    """The program without the lines that are one MPI call, and those calls, each with the number of the line that
    it goes before. A call stays if it could not be read from an answer."""
    lone = lone_mpi_calls(program, bare(program, False))
    calls = [call for call in lone if read_calls(f"(1, {call.text})") == [(1, call.text)]]
    kept, places = without_statements(program.split("\n"), calls)
    return "\n".join(kept), "".join(f"({place}, {call.text})\n" for place, call in zip(places, calls, strict=True))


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
