"""BLEU and CodeBLEU of a corpus, from 0 to 100."""

import logging
import math
import re
import statistics
from collections.abc import Sequence
from importlib.metadata import version

from portwright.lab.evaluation.estimators import Estimate
from portwright.lab.evaluation.reading import tokens
from portwright.run import cache

_PREPROCESSED = re.compile(r"(?m)^([ \t]*#.*?)(//.*|$)")
_LINE_END = "\0"
_FLOW = "dataflow_match_score"
_BATCHES = 10
_STUDENT = 2.262  # 97.5% at 9 degrees of freedom


def likeness(pairs: Sequence[tuple[str, str]], *, fortran: bool) -> dict[str, Estimate]:
    """Each pair is an answer and its reference. CodeBLEU has no grammar for Fortran."""
    name = cache.key("likeness", pairs, fortran, version("sacrebleu"), version("codebleu"), cache.code_stamp("lab"))
    return cache.cached(name, lambda: _measured(pairs, fortran))


def _spaced(code: str, fortran: bool) -> str:
    """A preprocessor line keeps its end, or the parser would take all that follows for a part of it."""
    words = tokens(_PREPROCESSED.sub(rf"\1 {_LINE_END} \2", code.replace("\\\n", "")), fortran=fortran)
    return " ".join(words).replace(f" {_LINE_END}", "\n").encode(errors="replace").decode()


def _measured(pairs: Sequence[tuple[str, str]], fortran: bool) -> dict[str, Estimate]:
    from sacrebleu.metrics.bleu import BLEU

    answers, references = ([_spaced(pair[side], fortran) for pair in pairs] for side in (0, 1))
    bleu = BLEU(tokenize="13a", force=True).corpus_score(answers, [references], n_bootstrap=1000)
    found = {"bleu": _around(bleu.score, bleu._ci if len(pairs) > 1 else None)}
    if not fortran:
        half = None
        if len(pairs) >= 2 * _BATCHES:
            batches = [_code_bleu(answers[n::_BATCHES], references[n::_BATCHES]) for n in range(_BATCHES)]
            half = _STUDENT * statistics.stdev(batches) / math.sqrt(_BATCHES)
        found["codebleu"] = _around(_code_bleu(answers, references), half)
    return found


def _around(value: float, half: float | None) -> Estimate:
    value = min(100.0, float(value))
    return (
        Estimate(value) if half is None else Estimate(value, max(0, value - float(half)), min(100, value + float(half)))
    )


def _code_bleu(answers: list[str], references: list[str]) -> float:
    """The package's own total counts a data-flow match of 0 as 1, which gives an empty answer 25."""
    from codebleu import calc_codebleu

    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        parts = calc_codebleu([[each] for each in references], answers, lang="cpp")
        if not parts[_FLOW] and not calc_codebleu([[each] for each in references], references, lang="cpp")[_FLOW]:
            del parts[_FLOW]  # the references have none
    finally:
        logging.disable(before)
    return 100 * statistics.mean(float(value) for name, value in parts.items() if name != "codebleu")
