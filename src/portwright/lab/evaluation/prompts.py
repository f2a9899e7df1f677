"""What a model or an agent is asked for each kind of sample."""

from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase

from portwright.engines.model.mpi_calls import calls_prompt
from portwright.engines.model.notes import Note, retrieve
from portwright.engines.model.prompts import listing, port_prompt
from portwright.engines.model.providers import Message
from portwright.lab.evaluation.samples import Sample
from portwright.pairs.text import is_fortran
from portwright.source.files import encode

_FENCED = "Answer with the whole code in one fenced block."
_YES_OR_NO = 'End with "Answer: yes" or "Answer: no".'
_NAMES = {"openmp": "OpenMP", "offload": "OpenMP target offload", "cuda": "CUDA", "mpi": "MPI", "cpp": "C++"}


def prompt_for(sample: Sample, notes: Sequence[Note] = ()) -> list[Message]:
    """A sample's own `prompt` takes the place of the usual request. Questions get the `notes` that fit them."""
    if sample.kind == "port" and not sample.prompt:
        return port_prompt({Path(sample.file): encode(sample.input)}, sample.target)
    return [Message("user", "\n\n".join(filter(None, _parts(sample, notes))))]


def fenced(name: str, code: str) -> str:
    return listing({Path(name): encode(code)}).partition("\n")[2] if code else ""


def _parts(sample: Sample, notes: Sequence[Note]) -> list[str]:
    code, own = fenced(sample.file, sample.input), sample.prompt
    match sample.kind:
        case "translate":
            return [own or f"Translate this code to {_NAMES.get(sample.target, 'C++ for the CPU')}.", code, _FENCED]
        case "parallel":
            request = (
                "Can the iterations of the marked loop run in parallel, for all valid arguments? Local variables may "
                "be made private, and scalars may be reduced."
            )
            return [_marked(sample), own or request, _YES_OR_NO]
        case "directive":
            request = "Give the OpenMP directive that runs the marked loop in parallel, with the clauses that it needs."
            return [_marked(sample), own or request, "Answer with one line."]
        case "similarity":
            request = "Do these two functions give the same results for all valid arguments?"
            return [code, fenced(sample.file, sample.other), own or request, _YES_OR_NO]
        case "question":
            known = [f"Note: {note.text}" for note in retrieve(notes, f"{sample.input} {sample.other}")]
            choices = "\n".join(map("{}. {}".format, ascii_uppercase, sample.choices))
            form = 'End with "Answer: " and the letter of the right choice.' if choices else ""
            return [*known, own, sample.input, fenced(sample.file, sample.other), choices, form]
        case "mpi-calls":
            return [own, calls_prompt(sample.input)]
    return [own, code, _FENCED]


def _marked(sample: Sample) -> str:
    lines = sample.input.split("\n")
    lines[sample.line - 1] += f"  {'!' if is_fortran(Path(sample.file)) else '//'} <-- the marked loop"
    return fenced(sample.file, "\n".join(lines))
