"""The floor and the ceiling of a task."""

from typing import Literal

from portwright.lab.evaluation.prompts import fenced
from portwright.lab.evaluation.samples import WRITES_CODE, Answer, Sample


class Copier:
    """Hands the input back. A task on which this passes is broken."""

    name = "copy"
    runs: Literal["here", "threads", "workers"] = "here"

    def identity(self, sample: Sample) -> object:
        return None

    def solve(self, sample: Sample, attempt: int) -> Answer | None:
        return Answer(fenced(sample.file, sample.input))


class Reference(Copier):
    """Gives the task's own answer. A task on which this fails is broken."""

    name = "reference"

    def solve(self, sample: Sample, attempt: int) -> Answer | None:
        if not sample.reference:
            return None
        if sample.kind in WRITES_CODE:
            return Answer(files={sample.answer_file: sample.reference})
        return Answer(sample.reference)
