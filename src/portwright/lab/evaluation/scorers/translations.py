"""Translations that cannot be run, such as a kernel without its launch. They are compiled as they are."""

import shutil
from pathlib import Path

from portwright.lab.evaluation.reading import code_of, tokens
from portwright.lab.evaluation.samples import Answer, Sample, Score, once
from portwright.lab.evaluation.scorers.boxes import BUILD_SECONDS, boxed, complaint
from portwright.pairs.text import is_fortran
from portwright.run import toolchain
from portwright.source.files import Language
from portwright.source.includes import language_of

_MPI = {Language.C: "mpicc", Language.CPP: "mpicxx", Language.FORTRAN: "mpif90"}


def score(sample: Sample, answer: Answer) -> Score:
    code, name = code_of(sample, answer), sample.answer_file
    fortran = is_fortran(Path(name))
    written = tokens(code, fortran=fortran)
    values = once(exact_match=written == tokens(sample.reference, fortran=fortran))
    language = language_of(Path(name)) or Language.CPP
    if sample.target == "cuda":
        command = ["nvcc", "-c"]
    else:
        command = [
            _MPI[language] if sample.target == "mpi" else toolchain.require(language),
            "-fopenmp",
            "-fsyntax-only",
        ]
    if not shutil.which(command[0]):
        return Score("not-compiled", f"{command[0]} is not installed", values, code)
    if not written:
        return Score("no-code", "", values | once(compiles=False), code)
    with boxed({**answer.files, name: code, **sample.files}) as box:
        built = box.run([*command, *sample.flags, name], BUILD_SECONDS)
    values |= once(compiles=built.ok)
    return Score("compiled", "", values, code) if built.ok else Score("build", complaint(built), values, code)
