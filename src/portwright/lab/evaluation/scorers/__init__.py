"""From a sample and an answer to a score. A scorer raises when the fault is not the answer's."""

from dataclasses import replace
from pathlib import Path

from portwright.lab.evaluation.reading import tokens
from portwright.lab.evaluation.samples import PASSED, Answer, Sample, Score
from portwright.lab.evaluation.scorers import drivers, labels, petsc, ports, translations
from portwright.lab.evaluation.solvers.models import measured_text
from portwright.pairs.text import is_fortran


def score(sample: Sample, answer: Answer, timeout: float) -> Score:
    said = answer.text
    if answer.ending == "refused":  # its reasons must not be read as code, or as a "no"
        answer = replace(answer, text="")
    match sample.kind:
        case "port":
            found = ports.score(sample, answer, timeout)
        case "translate":
            found = translations.score(sample, answer)
        case "driver":
            found = drivers.score(sample, answer, timeout)
        case "petsc":
            found = petsc.score(sample, answer, timeout)
        case "directive":
            found = labels.score_directive(sample, answer)
        case "mpi-calls":
            found = labels.score_calls(sample, answer)
        case _:
            found = labels.score_label(sample, answer)
    if answer.ending != "complete" and found.outcome != PASSED:
        why = said[:300] if answer.ending == "refused" else found.detail
        found = replace(found, detail=f"the answer ended as {answer.ending}: {why}".removesuffix(": "))
    if answer.surprise is not None:
        length = len(tokens(measured_text(sample), fortran=is_fortran(Path(sample.file))))
        found = replace(found, values={**found.values, "perplexity": (answer.surprise, length)})
    return found


def can_time(sample: Sample) -> bool:
    return sample.kind in ("port", "petsc") or bool(sample.driver and sample.reference)


def time(sample: Sample, answer: Answer, timeout: float) -> Score:
    """For an answer that passed. It must run alone."""
    return {"port": ports.time, "driver": drivers.time, "petsc": petsc.time}[sample.kind](sample, answer, timeout)
