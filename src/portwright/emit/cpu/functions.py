"""A split function's whole text: its header, and what its body needs first."""

import re

from portwright.emit.cpu.bodies import Body
from portwright.emit.cpu.regions import Names, by_address, stored_type
from portwright.emit.cpu.text import Lines, Text, indented, joined
from portwright.ir.device import Function
from portwright.plan.threads.reach import Reach
from portwright.plan.threads.steps import Split

_SPECIFIERS = frozenset(
    {"static", "inline", "extern", "constexpr", "__device__", "__host__", "__forceinline__", "__inline__", "__inline"}
    | {"__noinline__"}
)
_BUILTINS = {"blockIdx": "index", "blockDim": "size", "gridDim": "grid"}
_MOST_WORDS_TO_INLINE = 6000


def split_text(split: Split, reach: Reach, text: Text) -> str:
    """Replaces the function from its `start` to the end of its body."""
    function, file = split.function, split.function.file
    body = function.body
    words = reach.written(file, function.start, body.end)
    names = Names(words | set(reach.code.macros))
    margin = text.margin(function.start)
    step = (text.margin(body.children[0].start).removeprefix(margin) if body.children else "") or "  "
    if not split.whole:
        text.pin_conditionals(body.start, body.end)
    lines = Body(split, reach, text, names, step).lines()
    block = names.of(None, "block")
    used = reach.written(file, body.start, body.end)
    opening = [f"pw::Block {block};"] * function.kernel
    moving = {"blockIdx": "&" * any(region.across for region in split.regions)}
    opening += [f"const auto {moving.get(n, '')}{n} = {block}.{field};" for n, field in _BUILTINS.items() if n in used]
    if names.was_given(None, "running"):
        opening.append(f"pw::Divergence {names.of(None, 'running')}({block});")
    if function.kernel:
        stored = [parameter for parameter in function.parameters if parameter in split.stored]
        opening += [
            f"pw::PerThread<decltype(+{p.name})> {names.array(p)}({p.name});" for p in stored if p.shape == "pointer"
        ]
        opening += [
            f"pw::PerThread<decltype({p.name})> {names.array(p)}({p.name});" for p in stored if p.shape != "pointer"
        ]
        header = _kernel_header(function, reach, text)
    else:
        header = _block_header(split, reach, text, names, opening, lines)
    return header + joined(["{", *indented([*opening, *lines], margin + step), f"{margin}}}"], file)


def _kernel_header(function: Function, reach: Reach, text: Text) -> str:
    file = function.file
    header = file.text[function.start : function.body.start]
    callees = reach.callees(reach.reached(function))
    if sum(len(each.file.words_in(each.start, each.body.end)) for each in callees) > _MOST_WORDS_TO_INLINE:
        return header
    marks = [at for at, word in file.words_in(function.start, function.name_at) if word == "__global__"]
    at = (marks[0] if marks else function.name_at) - function.start
    return f"{header[:at]}PW_FLATTEN {header[at:]}"


def _block_header(split: Split, reach: Reach, text: Text, names: Names, opening: Lines, lines: Lines) -> str:
    """It takes the block, and takes and returns one value for each thread where those differ."""
    function, file = split.function, split.function.file
    for parameter in function.parameters:
        if parameter in split.varying and parameter.declarator:
            type_ = stored_type(parameter) + " *" * by_address(parameter)
            text.replace(
                parameter.declarator.start, parameter.declarator.end, f"pw::PerThread<{type_}> {names.array(parameter)}"
            )
    bracket = file.text.index("(", function.name_at) + 1
    rest = re.sub(r"^\s*void\s*\)", ")", text.between(bracket, function.body.start))
    parameters = f"const pw::Block &{names.of(None, 'block')}{'' if rest.lstrip().startswith(')') else ', '}{rest}"
    result = file.text[function.head : function.name_at]
    if function.returns_value:
        found = file.words_in(function.head, function.name_at)
        kept = [word for at, word in found if reach.written(file, at, at + 1) & _SPECIFIERS]
        type_ = " ".join(word for word in re.split(r"\s+", re.sub(r"//.*", "", result)) if word and word not in kept)
        blank = result[: len(result) - len(result.lstrip())]
        result = blank + " ".join([*kept, f"pw::PerThread<{type_}> "])
        opening.append(f"pw::PerThread<{type_}> {names.of(None, 'result')};")
        lines.append(f"return {names.of(None, 'result')};")
    return file.text[function.start : function.head] + result + file.text[function.name_at : bracket] + parameters
