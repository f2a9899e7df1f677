"""Users' tasks with one sample on each line: JSON Lines, and two files of aligned pairs."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from portwright.engines.model.outlines import bare
from portwright.lab.evaluation.reading import marked_loop, private_indices, read_directive, read_label
from portwright.lab.evaluation.samples import Sample
from portwright.lab.evaluation.tasks.labelled import without_calls
from portwright.lab.evaluation.tasks.saved import Fields, checked, inside, read_lines
from portwright.pairs.text import is_fortran
from portwright.source.errors import InputError
from portwright.source.files import encode
from portwright.source.includes import language_of
from portwright.source.targets import TARGETS

_SUFFIXES = {"c": ".c", "cpp": ".cpp", "c++": ".cpp", "cuda": ".cu", "cu": ".cu", "fortran": ".f90", "f90": ".f90"}
_FOR = re.compile(r"\bfor\s*\(")
_DO = re.compile(r"(?im)^[ \t\d]*(\w+[ \t]*:[ \t]*)?do\b(?![ \t]*[=(])")
_Name = Annotated[str, AfterValidator(inside)]
_Text = Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n"))]
_Label = Annotated[_Text, BeforeValidator(lambda value: ("no", "yes")[value] if isinstance(value, bool) else value)]


class _Row(Fields):
    source: _Text = Field(min_length=1)
    id: str = ""
    kind: Literal["port", "translate", "parallel", "similarity", "question", "directive", "mpi-calls"] = "port"
    prompt: str = ""
    file: _Name | None = None
    language: Literal["c", "cpp", "c++", "cuda", "fortran"] | None = None
    target: str = ""
    reference: _Label = ""
    port: _Text = ""
    original: _Text = ""
    files: dict[_Name, _Text] = Field(default_factory=dict)
    args: str | list[str] = Field(default_factory=list)
    timed: str | None = None
    flags: Annotated[list[str], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)] = Field([])
    rtol: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    atol: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    other: _Text = ""
    line: int = Field(default=0, ge=0)
    choices: list[str] = Field(default_factory=list, max_length=26)
    metadata: Any = None


def read_json_lines(file: Path, target: str) -> list[Sample]:
    samples: dict[str, Sample] = {}
    for number, line in enumerate(read_lines(file), 1):
        if not line:
            continue
        remedy = 'write one object on each line, such as {"source": "...", "target": "openmp"}'
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            why = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "it is too big"
            raise InputError(f"this line is not JSON: {why}", remedy, file, number) from None
        if not isinstance(fields, dict):
            raise InputError("this line is not a JSON object", remedy, file, number)
        try:
            sample = _sample(checked(_Row, fields, file, number), str(number), target)
        except InputError as error:
            raise InputError(error.message, error.remedy, file, number) from None
        if sample.id in samples:
            raise InputError(f"an earlier row has the id `{sample.id}`", "give each row its own", file, number)
        samples[sample.id] = sample
    return list(samples.values())


def _sample(row: _Row, number: str, target: str) -> Sample:
    target, source, reference = row.target or target, row.source, row.reference or row.port
    if row.kind in ("port", "translate"):
        _check_target(target)
    if row.kind == "mpi-calls":
        source, reference = without_calls(source)
    file = row.file or f"input{_SUFFIXES.get(row.language or '') or _usual_suffix(target, '.c')}"
    fortran = is_fortran(Path(file))
    sample = Sample(
        row.id or number,
        row.kind,
        source,
        prompt=row.prompt,
        file=file,
        target=target if row.kind in ("port", "translate") else "",
        reference=reference,
        original=row.original,
        files={name: encode(text) for name, text in row.files.items()},
        args=(row.args,) if isinstance(row.args, str) else tuple(row.args),
        timed=row.timed,
        flags=tuple(row.flags),
        rtol=row.rtol,
        atol=row.atol,
        other=row.other,
        line=row.line or _first_loop_line(source, fortran),
        choices=tuple(row.choices),
    )
    if remedy := _lacking(sample):
        raise InputError(f"this is not a whole `{sample.kind}` sample", remedy)
    if sample.kind == "directive":
        return replace(sample, optional=private_indices(marked_loop(sample), fortran=fortran))
    return sample


def _first_loop_line(source: str, fortran: bool) -> int:
    """Without a `for`, a `do` counts in any language, since a row need not name its own."""
    code = bare(source, fortran)
    found = (None if fortran else _FOR.search(code)) or _DO.search(code)
    return code.count("\n", 0, found.start()) + 1 if found else 0


def _lacking(sample: Sample) -> str:
    kind = sample.kind
    if kind != "question" and not language_of(Path(sample.file)):
        return "give `file` the suffix of a C, C++, CUDA or Fortran source"
    if {sample.file, sample.answer_file} & sample.files.keys():
        return "give the source and the entries of `files` different names"
    if kind == "mpi-calls" and not sample.reference:
        return "give a C program in which each MPI call has a line to itself"
    if kind == "translate" and not sample.reference:
        return "add the expected code as `reference`"
    if kind == "similarity" and not sample.other:
        return "add the second function as `other`"
    if kind in ("parallel", "directive") and not 0 < sample.line <= sample.input.count("\n") + 1:
        return "set `line` to the line of the loop, from 1"
    if kind == "directive" and not read_directive(sample.reference):
        return "set `reference` to the loop's directive, such as #pragma omp parallel for"
    if kind == "question" and (len(sample.choices) < 2 or not read_label(sample, sample.reference)):
        return "list the `choices`, and set `reference` to the right one's letter or text"
    if kind in ("parallel", "similarity") and not read_label(sample, sample.reference):
        return "set `reference` to yes or no"
    return ""


def read_pairs(sources: Path, references: Path, target: str, *, run: bool) -> list[Sample]:
    """The language is read from the first file's name, as in `cpp.valid.txt`."""
    sides = {sources: read_lines(sources), references: read_lines(references)}
    _check_target(target)
    shorter, longer = sorted((sources, references), key=lambda file: len(sides[file]))
    if (count := len(sides[shorter])) != len(sides[longer]):
        problem = f"this line has no partner: {shorter.name} ends after {count} lines"
        raise InputError(problem, "give both files one line for each pair", longer, count + 1)
    named = (_SUFFIXES[word] for word in re.split(r"[._-]", sources.name.lower()) if word in _SUFFIXES)
    name = f"input{_usual_suffix(target, '') or next(named, '.cpp')}"
    samples = []
    for number, (source, reference) in enumerate(zip(sides[sources], sides[references], strict=True), 1):
        if bool(source) != bool(reference):
            remedy = "fill it in, or remove the line from both files"
            raise InputError(
                "this line is empty, and its partner is not", remedy, references if source else sources, number
            )
        if source:
            kind: Literal["port", "translate"] = "port" if run else "translate"
            samples.append(
                Sample(str(number), kind, f"{source}\n", file=name, target=target, reference=f"{reference}\n")
            )
    return samples


def _usual_suffix(target: str, otherwise: str) -> str:
    return {"cpu": ".cu", "cpp": ".f90"}.get(target, otherwise)


def _check_target(target: str) -> None:
    if target not in TARGETS:
        problem = f"`{target}` is not a target" if target else "no target was given"
        raise InputError(problem, f"set --to, or a row's `target`, to one of {', '.join(TARGETS)}")
