"""What an answer says: its label, its directive, its code, and that code's tokens."""

import re
from string import ascii_uppercase

from portwright.engines.model.answers import code_blocks
from portwright.ir import tree as t
from portwright.ir.directives import Directive, parse_directive
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.source.files import NOWHERE

_YES_OR_NO = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}
_DIRECTIVE = re.compile(r"(?i)(#\s*pragma\s+|!\$)omp\s+([^\n`]*)")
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
    text = re.sub(r"[*`]", "", text.rpartition("</think>")[2]).strip()
    if sample.kind == "question":
        letters = ascii_uppercase[: len(sample.choices)]
        spelt = {choice.replace("*", "").lower().rstrip("."): letters[n] for n, choice in enumerate(sample.choices)}
        if text not in list(letters) and (letter := spelt.get(text.lower().rstrip("."))):
            return letter
        # The article that opens "A variable is..." is no choice.
        word = rf"\(?([{letters}])(?=[.):,]|[ \t]*$)"
    else:
        word = r"(?i:(yes|no|true|false|[01](?=\s*\Z))\b)"
    found = re.findall(rf"(?m)(?i:answer(?: is)?)[\s:]+{word}", text) or re.findall(rf"(?m)\A{word}", text)
    found = found or re.findall(rf"\n{word}[.)]?\Z", text)
    return _YES_OR_NO.get(found[-1].lower(), found[-1]) if found else ""


def read_directive(text: str) -> Directive | None:
    """The first loop directive."""
    joined = re.sub(r"(?i)\\\r?\n|&\s*\n\s*!\$omp&?", " ", text.rpartition("</think>")[2])
    for sentinel, rest in _DIRECTIVE.findall(joined):
        rest = rest.lower().partition("!")[0] if sentinel == "!$" else re.split(r"//|/\*", rest)[0]
        directive = parse_directive(t.Mark("openmp", rest.strip(), NOWHERE))
        if directive and not directive.is_end and {"for", "loop"} & set(directive.names):
            return directive
    return None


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
