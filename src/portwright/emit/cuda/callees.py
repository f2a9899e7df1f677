"""The functions that kernels call, marked for the device."""

import re
from collections.abc import Iterator, Sequence

from portwright.emit.cuda.dialect import for_device, words_of
from portwright.emit.site import spliced
from portwright.ir import tree as t
from portwright.ir.outline import Outline
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.device.model import Kernel
from portwright.source.edits import Edit
from portwright.source.files import SourceFile, Span
from portwright.source.includes import HEADERS
from portwright.source.tokens import matching

_QUALIFIERS = "__host__ __device__"
_ON_DEVICE = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|ilogb|pow|sqrt|cbrt|hypot|fabs|fm(od|in|ax|a)|fdim"
    r"|floor|ceil|trunc|l{0,2}(round|rint)|nearbyint|erfc?|tgamma|copysign|remainder|ldexp|scalbn|nextafter|[jy][01n]"
    r"|frexp|modf|nan)f?|l{0,2}abs|mem(cpy|set)|isnan|isinf|isfinite|signbit|__assert_fail"
    r"|__builtin_((popcount|clz|ctz)l{0,2}|isnan|isinf(_sign)?|isfinite|signbit|expect|(huge_val|inf|nan)f?)"
)


def check_calls(program: t.Program, kernel: Kernel) -> None:
    """Raises `UnprintableError` unless a device can run all that the kernel calls."""
    own = {callee.key for callee in kernel.callees}
    for node in walk(kernel.loop, *(statement for callee in kernel.callees for statement in callee.body)):
        if isinstance(node, t.Call) and node.key not in own and not _ON_DEVICE.fullmatch(node.name):
            raise UnprintableError(f"a call to `{node.name}`, which CUDA has only for the host")
    if kernel.facts.function.host:
        raise UnprintableError("its place in a lambda, where no kernel can be declared")
    for callee in kernel.callees:
        if callee.host or callee.span.file not in program.files or not callee.span.exact:
            raise UnprintableError(f"a call to `{callee.name}`, which cannot be marked for the device")
        if any(
            isinstance(node, t.Declare) and getattr(node.var.type, "shape", "") == "vector"
            for node in walk(*callee.body)
        ):
            raise UnprintableError(f"a call to `{callee.name}`, which makes a vector")


def mark(program: t.Program, callee: t.Function, outlines: Sequence[Outline]) -> Iterator[Edit]:
    """At each of its declarations."""
    spans = [callee.span]
    for outline in outlines:
        spans += outline.signatures.get((callee.span.file, callee.span.line), ())
        spans += outline.signatures.get(callee.name, ()) if callee.exported else ()
    for span in dict.fromkeys(span for span in spans if span.file in program.files):
        file = program.files[span.file]
        start, text = _after_template(file, span), _QUALIFIERS + " "
        if span.file.endswith(tuple(HEADERS)):  # other compilers may read it too
            before = file.data[:start].rpartition(b"\n")[2].strip()
            text = file.newline.join([*[""] * bool(before), "#ifdef __CUDACC__", _QUALIFIERS, "#endif", ""])
        yield Edit(span.file, start, start, text)


def _after_template(file: SourceFile, span: Span) -> int:
    words, at = words_of(file, span.start, span.end), 0
    while words[at].text == "template" or (words[at].text == "[" and words[at + 1].text == "["):
        at = matching(words, at + (words[at].text == "template")) + 1
    return words[at].start


def device_body(program: t.Program, callee: t.Function, dialect: Sequence[Edit]) -> Edit | None:
    """Replaces the body, with the `dialect` edits inside it, unless it needs no change."""
    file, first, last = program.files[callee.span.file], callee.span.end, callee.span.end
    first = min((one.span.start for one in callee.body if one.span.file == file.path), default=first)
    inside = [edit for edit in dialect if edit.file == file.path and first <= edit.start < last]
    text = spliced(file, first, last, inside)
    return Edit(file.path, first, last, for_device(text)) if inside or for_device(text) != text else None
