"""Edits after which nvcc, which reads every source as C++ beside CUDA's own names, takes a file to mean the same."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from portwright.emit.site import line_break
from portwright.ir.outline import ArrayParameter, Bypassed, Conversion, MathsCall, Outline
from portwright.source.edits import Edit
from portwright.source.files import SourceFile, Span
from portwright.source.tokens import Token, matching, tokens

_KEYWORDS = frozenset(
    """alignas alignof and and_eq bitand bitor bool catch char8_t char16_t char32_t class compl concept const_cast
    consteval constexpr constinit co_await co_return co_yield decltype delete dynamic_cast explicit export false friend
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast
    requires static_assert static_cast template this thread_local throw true try typeid typename using virtual wchar_t
    xor xor_eq""".split()  # noqa: SIM905
)
_BUILT_IN = frozenset({"threadIdx", "blockIdx", "blockDim", "gridDim", "dim3"})
# What every CUDA source has declared before its first line.
_CUDA_NAMES = (
    r"(u|ll|ull)?(min|max)|warpSize|(make_)?(u?(char|short|int|long|longlong)|float|double)[1-4]|atomic[A-Z]\w+"
    r"|(rsqrt|rcbrt|(sin|cos|sincos)pi|erfcx|erfc?inv|normcdf(inv)?|rhypot|fdivide|r?norm([34]d)?)f?|clock64"
)
_LIBRARY_NAMES = (
    r"(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|fabs|fm(od|in|ax|a)|fdim|floor"
    r"|ceil|trunc|l{0,2}(round|rint)|erfc?|[lt]?gamma|copysign|remainder|drem|finite|nan|scalb|significand|[jy][01n]"
    r"|f(add|sub|mul|div))[fl]?|signgam|l{0,2}(abs|div)|r?index|basename|ffs|time|clock|timezone|daylight|random|s?rand"
    r"|select|system|remove|rename|getline|isnan|isinf|signbit|lerp|u?(short|int|long)|std"
)
_SPELLINGS = {
    **{"restrict": "__restrict__", "_Alignof": "__alignof__", "_Thread_local": "__thread", "typeof": "__typeof__"},
    "_Noreturn": "__attribute__((noreturn))",
}
_CPP_SPELLINGS = {"_Bool": "bool", "__auto_type": "auto", "_Static_assert": "static_assert", "_Alignas": "alignas"}
_ON_DEVICE = re.compile(
    r"\bstd\s*::\s*(?=(?:min|max|clamp|swap)\s*[(<])|\b__builtin_(?=(?:popcount|clz|ctz)l{0,2}\b)",
)
_COMPLEX = re.compile(r"\bstd\s*::\s*(?=(?:complex|real|imag|norm|abs|arg|conj|polar|exp|log)\b)")


def words_of(file: SourceFile, start: int, end: int | None = None) -> list[Token]:
    """With the offsets of their bytes in the file."""
    found = tokens(file.data[start:end].decode("latin-1"))
    return [word._replace(start=word.start + start, end=word.end + start) for word in found]


def for_device(code: str, *, complex_numbers: bool = False) -> str:
    """With our own forms of the library's functions that a kernel cannot call."""
    code = _ON_DEVICE.sub(lambda found: "pw_std::" if found[0].startswith("std") else "pw_", code)
    return _COMPLEX.sub("pw_std::", code) if complex_numbers else code


def meaning_edits(outline: Outline, files: Mapping[str, SourceFile], *, on_device: bool) -> list[Edit]:
    """Those in `files`. No two insertions have one place."""
    edits = [Edit(span.file, span.start, span.start, "std::") for span in dict.fromkeys(outline.unqualified)]
    edits += [Edit(span.file, span.start, span.start, "extern ") for span in _first_declarators(outline.constants)]
    for conversion in dict.fromkeys(_in_one_form(one) for one in outline.conversions if one.span.file in files):
        edits += _cast(conversion, files[conversion.span.file])
    for call in dict.fromkeys(call for call in outline.maths if on_device or not call.for_device):
        edits += _argument_casts(call, files)
    for parameter in dict.fromkeys(one for one in outline.arrays if one.span.exact and one.span.file in files):
        edits += _array_parameter(parameter, files[parameter.span.file])
    for bypassed in dict.fromkeys(one for one in outline.bypassed if one.span.file in files):
        edits += _assignments(bypassed, files[bypassed.span.file])
    for end in dict.fromkeys(one for one in outline.open_ends if one.file in files):
        # Directly after a loop, it would be taken for a part of that loop's kernel.
        if not on_device or files[end.file].data[end.start - 1 : end.start].isspace():
            edits.append(Edit(end.file, end.start, end.start, "    return 0;" + line_break(files[end.file], end)))
    joined: dict[tuple[str, int, int], str] = {}
    for edit in (edit for edit in edits if edit.file in files):
        place = edit.file, edit.start, edit.end
        joined[place] = joined.get(place, "") + edit.text
    return [Edit(*place, text) for place, text in joined.items()]


def _first_declarators(spans: Sequence[Span]) -> list[Span]:
    return list({(span.file, span.start): span for span in spans}.values())


def _in_one_form(conversion: Conversion) -> Conversion:
    """A macro may serve several types, and some types have no name."""
    named = conversion.span.exact and not re.search(r"\((unnamed|anonymous)", conversion.to)
    return conversion if named else Conversion(conversion.span, "", binds_tightly=False)


def _cast(conversion: Conversion, file: SourceFile) -> Iterator[Edit]:
    span, end = conversion.span, conversion.span.end
    if not span.exact:
        if not (parts := _arguments(file, span.start)):
            return
        end = parts[-1].end
    opening = f"({conversion.to})" if conversion.to else "pw_any"
    yield Edit(span.file, span.start, span.start, opening + "(" * (not conversion.binds_tightly))
    if not conversion.binds_tightly:
        yield Edit(span.file, end, end, ")")


def _arguments(file: SourceFile, name: int) -> list[Token]:
    """The brackets and commas of a call whose name starts here."""
    words = words_of(file, name, name + 4000)
    if len(words) < 3 or words[1].text != "(" or (close := matching(words, 1)) == 1:
        return []
    found, at = [words[1]], 2
    while at < close:
        found += [words[at]] * (words[at].text == ",")
        at = 1 + (matching(words, at) if words[at].text in "([{" else at)
    return [*found, words[close]]


def _argument_casts(call: MathsCall, files: Mapping[str, SourceFile]) -> Iterator[Edit]:
    for name in (name for name in call.name if name.file in files):
        file = files[name.file]
        if len(marks := _arguments(file, name.start)) != len(call.casts) + 1:
            continue
        for cast, (before, after) in zip(call.casts, pairwise(marks), strict=True):
            words = words_of(file, before.end, after.start)
            if cast and words:
                # In a macro's text, a name may stand for any expression.
                named = re.fullmatch(r"[\w.]+(\[[^][]*\])*", "".join(word.text for word in words))
                plain = (
                    bool(named)
                    and len(call.name) == 1
                    and not _in_directive(file, name.start)
                    and not words[0].text.isupper()
                )
                yield Edit(name.file, words[0].start, words[0].start, f"({cast})" + "(" * (not plain))
                yield from [Edit(name.file, words[-1].end, words[-1].end, ")")] * (not plain)
        return


def _in_directive(file: SourceFile, offset: int) -> bool:
    line = re.sub(rb"\\\r?\n", b"", file.data[max(0, offset - 4000) : offset]).rpartition(b"\n")[2]
    return line.lstrip().startswith(b"#")


def _array_parameter(parameter: ArrayParameter, file: SourceFile) -> Iterator[Edit]:
    """Any pointer converts to `void *`, and is passed in the same way."""
    span, name = parameter.span, parameter.name
    before, _, after = parameter.pointer.partition("(*")
    qualifiers, _, rows = after.partition(")")
    if not parameter.varying_rows:
        pointer = f"{before}(*{name}){rows}" if rows else f"{before}*{name}"
        yield Edit(span.file, span.start, span.end, pointer)
        return
    given = f"pw_{name}" * bool(name)
    yield Edit(span.file, span.start, span.end, f"{'const ' * parameter.constant}void *{given}")
    if parameter.body is not None and name:
        first = len(file.data) - len(file.data[parameter.body :].lstrip())
        margin = line_break(file, Span(span.file, first, first, 0))
        local = f"{before}(*{qualifiers}{' ' * bool(qualifiers)}{name}){rows} = ({before}(*){rows}){given};"
        yield Edit(span.file, parameter.body, parameter.body, margin + local)


def _assignments(declaration: Bypassed, file: SourceFile) -> Iterator[Edit]:
    """`const int a = 1, b = a;` becomes `int a; a = 1; int b; b = a;`."""
    words, path = words_of(file, declaration.span.start, declaration.span.end), file.path
    first = next(n for n, word in enumerate(words) if word.text in ("*", "(") or word.start == declaration.names[0])
    pointers = any(word.text == "*" for word in words[: first + 1])
    constants = [word for word in words[:first] if word.text == "const" and not pointers]
    specifiers = " ".join(word.text for word in words[:first] if word not in constants)
    at, name = first, ""
    while at < len(words):
        word = words[at]
        if word.start in declaration.names:
            name = word.text
            constants += [words[at - 1]] * (at > first and words[at - 1].text == "const")
        elif word.text == "=" and name:
            yield Edit(path, words[at - 1].end, word.end, f"; {name} =")
            name = ""
        elif word.text == ",":
            yield Edit(path, word.start, word.end, f"; {specifiers}")
        end = matching(words, at) if word.text in "([{" else at
        at = 1 + (at if any(word.start < start < words[end].end for start in declaration.names) else end)
    yield from (Edit(path, word.start, word.end + file.data.startswith(b" ", word.end), "") for word in constants)


def new_names(outline: Outline, *, is_c: bool) -> dict[str, str]:
    """For the user's names that C++ or CUDA has taken."""
    taken = re.compile(_CUDA_NAMES + ("|" + _LIBRARY_NAMES) * is_c)
    names = {name for name in outline.global_names if taken.fullmatch(name)}
    names |= outline.names & (_BUILT_IN | _KEYWORDS if is_c else _BUILT_IN)
    return {name: name + "_" * (1 + (name + "_" in outline.names)) for name in sorted(names)}


def respelled(
    text: str, names: Mapping[str, str], own: Collection[str], *, is_c: bool, as_cpp: bool, as_c: bool
) -> str:
    """With the new names, and C's keywords as the languages that read it spell them. `own` are the user's names."""
    spellings = {"register": "", **(_SPELLINGS if is_c else {}), **(_CPP_SPELLINGS if is_c and not as_c else {})}
    pieces, position, words = [], 0, tokens(text)
    includes = {word.directive for word in words if word.directive and word.text == "include"}
    for before, word, after in zip([None, *words], words, [*words[1:], None], strict=False):
        new = names.get(word.text)
        if word.text in _BUILT_IN and text.startswith((".x", ".y", ".z", "(PW_TILE"), word.end):
            new = None  # a kernel's own
        if not is_c and before and before.text in ("::", ".", "->"):
            new = None
        if new is None and as_cpp and word.text not in own:
            new = spellings.get(word.text)
        if new is not None and word.directive not in includes:
            pieces += [text[position : word.start], new]
            position = after.start if after and not new and not text[word.end : after.start].strip(" ") else word.end
    return "".join([*pieces, text[position:]])
