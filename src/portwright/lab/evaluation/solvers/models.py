"""A language model as a solver. It gets one turn: no analysis, and no repair."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from portwright.engines.model.chain import chain_of_omp
from portwright.engines.model.decoder_tasks import first_loop, is_decoder, method_for
from portwright.engines.model.mpi_calls import ask_for_calls
from portwright.engines.model.notes import Note
from portwright.engines.model.providers import Limits, Model, ModelError, open_model
from portwright.engines.model.translating import is_translator, serves, translate
from portwright.lab.evaluation.prompts import prompt_for
from portwright.lab.evaluation.reading import marked_loop
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.pairs.text import is_fortran
from portwright.source.files import decode, encode
from portwright.source.options import Options

_LASTING = ("unreachable", "quota", "budget")


def model_named(name: str, base_url: str | None, options: Options) -> Model:
    limits = Limits(options.max_tokens, options.token_budget, options.model_timeout)
    return open_model(name, None if name.startswith("local:") else base_url, limits, cached=not options.fresh)


def measured_text(sample: Sample) -> str:
    """The text whose perplexity is reported: the reference translation, or the loop and then its directive."""
    if sample.kind == "directive":
        return marked_loop(sample) + sample.reference
    return sample.reference if sample.kind == "translate" else ""


class ModelSolver:
    def __init__(self, model: Model, notes: Sequence[Note], options: Options) -> None:
        self.name, self.model, self.notes, self.options = model.name, model, notes, options
        self.runs: Literal["here", "threads", "workers"] = "here" if self.name.startswith("local:") else "threads"
        self._given_up: ModelError | None = None

    def identity(self, sample: Sample) -> object:
        asking = (self.options.temperature, self.options.max_tokens, self._chains(sample))
        return self.model.identity, asking, prompt_for(sample, self.notes)

    def _chains(self, sample: Sample) -> bool:
        return self.options.method == "chain" and sample.kind == "directive"

    def solve(self, sample: Sample, attempt: int) -> Answer | None:
        if self._given_up:
            raise self._given_up
        try:
            if is_translator(self.model):
                return self._translated(sample, attempt)
            if is_decoder(self.model):
                return self._decoded(sample, attempt)
            if self._chains(sample):
                loop, fortran = marked_loop(sample), is_fortran(Path(sample.file))
                text, ending = chain_of_omp(self.model, loop, fortran=fortran, sample=attempt) or "", "complete"
            else:
                prompt = prompt_for(sample, self.notes)
                [completion] = self.model.ask(prompt, first=attempt, temperature=self.options.temperature)
                text, ending = completion.text, completion.ending
        except ModelError as error:
            if error.kind in _LASTING:
                self._given_up = error
            raise
        surprise = None
        if attempt == 0 and (known := measured_text(sample)):
            with suppress(ModelError):
                surprise = self.model.surprise(known)
        return Answer(text, ending=ending, surprise=surprise)

    def _decoded(self, sample: Sample, attempt: int) -> Answer | None:
        fortran = is_fortran(Path(sample.file))
        if sample.kind == "directive" and method_for(self.model, "openmp"):
            loop = first_loop(marked_loop(sample), fortran)
            return Answer(chain_of_omp(self.model, loop, fortran=fortran, sample=attempt) or "")
        if sample.kind == "mpi-calls" and method_for(self.model, "mpi"):
            heat = self.options.temperature
            answer = ask_for_calls(self.model, sample.input, fortran=fortran, sample=attempt, temperature=heat)[1]
            return Answer(answer.text, ending=answer.ending)
        return None

    def _translated(self, sample: Sample, attempt: int) -> Answer | None:
        if sample.kind not in ("port", "translate") or not serves(self.model, sample.target):
            return None
        files = {Path(sample.file): encode(sample.input)}
        found = translate(self.model, files, sample.target, attempt, self.options.temperature)
        written = {str(name): decode(data) for name, data in found.files.items()}
        return Answer(files=written, ending="cut-off" if found.is_cut_off else "complete")
