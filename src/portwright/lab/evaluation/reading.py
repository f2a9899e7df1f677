"""What an answer says: its label, its directive, its code, and that code's tokens."""

import re
from pathlib import Path
from string import ascii_uppercase

from portwright.engines.model.answers import code_blocks
from portwright.engines.model.decoder_tasks import first_loop
from portwright.engines.model.outlines import bare
from portwright.ir import tree as t
from portwright.ir.directives import Directive, parse_directive
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.pairs.text import is_fortran
from portwright.source.files import NOWHERE

_YES_OR_NO = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}
_DIRECTIVE = re.compile(r"(?i)(#\s*pragma\s+|!\$)omp\s+([^\n`]*)")
_FOR_INDEX = re.compile(r"\bfor\s*\((?:\s*(\w+)\s*=)?")
_DO_INDEX = re.compile(r"\bdo\b[ \t\d,]*([a-z]\w*)[ \t]*=")
_TOKENS = r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\d(?:[eEdDpP][+-]|[\w.])*|[\w$]+
    |<<<|>>>|<<=|>>=|\.\.\.|->|::|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^!=<>]=|\S"""
_C_TOKEN = re.compile(r"(?P<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))" + _TOKENS, re.VERBOSE)
_FORTRAN_TOKEN = re.compile(r"(?P<comment>!(?!\$)[^\n]*)|\*\*|//|=>" + _TOKENS, re.VERBOSE)
_SIGNS = {
    "openmp": r"(?i)(pragma\s+|[!c*]\$|_Pragma\s*\(\s*\")omp\b",
    "offload": r"(?i)(pragma\s+|[!c*]\$|_Pragma\s*\(\s*\")omp\s+target\b",
    "cuda": r"\b__global__\b",
    "mpi": r"(?i)\bmpi_\w+\s*\(",
}


def read_label(sample: Sample, text: str) -> str:
    """`yes`, `no` or a choice's letter; empty if there is none. The last "answer: ..." wins over the opening."""
    said = text.rpartition("</think>")[2].strip()
    text = _plain(said)
    if sample.kind == "question":
        letters = ascii_uppercase[: len(sample.choices)]
        for spelling in () if text in list(letters) else (str.strip, _unquoted, _loose):
            alike = [n for n, choice in enumerate(sample.choices) if spelling(choice) == spelling(said) != ""]
            if len(alike) == 1:
                return letters[alike[0]]
        # The article that opens "A variable is..." is no choice.
        word = rf"\(?([{letters}])(?=[.):,]|[ \t]*$)"
    else:
        word = r"(?i:(yes|no|true|false|[01](?=\s*\Z))\b)"
    found = re.findall(rf"(?m)(?i:answer(?: is)?)[\s:]+{word}", text) or re.findall(rf"(?m)\A{word}", text)
    found = found or re.findall(rf"\n{word}[.)]?\Z", text)
    return _YES_OR_NO.get(found[-1].lower(), found[-1]) if found else ""


def _plain(text: str) -> str:
    return re.sub(r"[*`]", "", text).strip()


def _unquoted(text: str) -> str:
    return text.replace("`", "").strip().rstrip(".")


def _loose(text: str) -> str:
    return _plain(text).lower().rstrip(".")


def read_directive(text: str) -> Directive | None:
    """The first loop directive."""
    joined = re.sub(r"(?i)\\\r?\n|&\s*\n\s*!\$omp&?", " ", text.rpartition("</think>")[2])
    for sentinel, rest in _DIRECTIVE.findall(joined):
        rest = rest.lower().partition("!")[0] if sentinel == "!$" else re.split(r"//|/\*", rest)[0]
        directive = parse_directive(t.Mark("openmp", rest.strip(), NOWHERE))
        if directive and not directive.is_end and {"for", "loop"} & set(directive.names):
            return directive
    return None


def marked_loop(sample: Sample) -> str:
    rest = "\n".join(sample.input.split("\n")[max(sample.line - 1, 0) :])
    return sample.other or first_loop(rest, is_fortran(Path(sample.file))) + "\n"


def private_indices(loop: str, *, fortran: bool) -> tuple[str, ...]:
    """They are private whether or not a clause says so: the loop's own index, and in Fortran those inside it too."""
    if fortran:
        return tuple(sorted(set(_DO_INDEX.findall(bare(f"x\n{loop}", True).lower()))))
    found = _FOR_INDEX.search(bare(loop, False))
    return (found[1],) if found and found[1] else ()


def code_of(sample: Sample, answer: Answer) -> str:
    """The longest fenced block. A model trained to translate gives code with no fence."""
    if answer.files:
        return answer.files.get(sample.answer_file, "")
    blocks = [block.code for block in code_blocks(answer.text)]
    return max(blocks, key=len) if blocks else answer.text if sample.kind == "translate" else ""


def tokens(code: str, *, fortran: bool = False) -> list[str]:
    return [found[0] for found in (_FORTRAN_TOKEN if fortran else _C_TOKEN).finditer(code) if not found["comment"]]


def names_target(code: str, target: str) -> bool:
    """Whether the text holds the programming model, which is less than running on it."""
    return bool(re.search(_SIGNS.get(target, r"\S"), re.sub(r"//[^\n]*|(?s:/\*.*?\*/)", "", code)))
