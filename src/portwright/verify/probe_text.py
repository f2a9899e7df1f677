"""The text of a probe build, in which each region holds its variants side by side and one is chosen at run time."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from portwright.emit import fortran_text
from portwright.emit.candidate import Candidate, Region
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.source.edits import Edit
from portwright.source.files import Language, encode
from portwright.verify.overlay import edited_files, headers_of
from portwright.verify.watching import Note, Role

_PROLOGUE = """\
#ifndef PW_PROBE
#define PW_PROBE
#ifdef __cplusplus
extern "C" {
#endif
extern unsigned long long pw_operations;
int pw_enter(int);
void pw_leave(int), pw_trace(int), pw_note(int, int, const volatile void *, unsigned long);
float pw_add32(float, float);
double pw_add64(double, double);
#ifdef __cplusplus
}
extern "C++" {
template <class T> inline T pw_add(T a, T b) { return a + b; }
inline float pw_add(float a, float b) { return pw_add32(a, b); }
inline double pw_add(double a, double b) { return pw_add64(a, b); }
}
#endif
#endif
"""


@dataclass(frozen=True)
class Variants:
    """`texts` are variants 1, 2 and so on; the original is 0. With `notes`, the region's memory can be compared.
    `candidates` supply the edits and headers that the texts need."""

    region: Region
    texts: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    notes: tuple[Note, ...] | None = None


def probe_files(
    program: t.Program, all_variants: Sequence[Variants], groundwork: Iterable[Edit], counting: Sequence[Edit] = ()
) -> dict[str, bytes]:
    """Regions are numbered by their position in `all_variants`. The `counting` edits may lie inside them."""
    edits = list(groundwork)
    outside = dict.fromkeys(counting)
    headers: dict[str, bytes] = {}
    labels: dict[t.Function, Iterator[int]] = {}
    prologues = {edit.file: _PROLOGUE + "#line 1\n" for edit in counting if "pw_operations" in edit.text}
    for number, variants in enumerate(all_variants):
        region, span = variants.region, variants.region.span
        site = Site(program, region)
        inside = [edit for edit in outside if edit.file == span.file and span.start <= edit.start < span.end]
        for edit in inside:
            del outside[edit]
        original = site.code(inside)
        if region.function.language is Language.FORTRAN:
            if region.function not in labels:
                labels[region.function] = _unused_labels(site)
            text = _fortran(site, number, original, variants, labels[region.function])
        else:
            text = _c(site, number, original, variants)
            # A register variable has no address to note.
            prologues[span.file] = _PROLOGUE + "#define register\n" * (variants.notes is not None) + "#line 1\n"
        edits += [edit for candidate in variants.candidates for edit in candidate.support]
        edits.append(Edit(span.file, span.start, span.end, site.finish(text)))
        headers |= headers_of(region, variants.candidates)
    files = edited_files(program, [*outside, *edits])
    for file, prologue in prologues.items():
        files[file] = prologue.encode() + files[file].removeprefix(codecs.BOM_UTF8)
    return files | headers


def _c(site: Site, number: int, original: str, variants: Variants) -> str:
    labels = {node.name for node in walk(*site.region.statements) if isinstance(node, t.Label)}
    lines = ["{", *(_c_note(number, note) for note in variants.notes or ()), f"{{ int pw_variant = pw_enter({number});"]
    for variant, text in enumerate((original, *variants.texts)):
        own = sorted(name for name in labels if re.search(rf"\b{re.escape(name)}\s*:", text))
        # The inner braces leave a variant free to begin with local labels of its own.
        local = f" __label__ {', '.join(own)};" if own and variant else ""
        lines += [f"{'else ' * (variant > 0)}if (pw_variant == {variant}) {{{local} {{", text, "} }"]
    if variants.notes is not None:
        # Never runs. A function that calls alloca is not inlined, so its callers' frames lie above its own.
        lines.append("else if (pw_variant > 999) pw_note(0, 0, __builtin_alloca(pw_variant), 0);")
    return "\n".join([*lines, f"pw_leave({number}); }} }}"])


def _c_note(number: int, note: Note) -> str:
    name, kind = note.var.name, note.var.type
    stored = kind.target if isinstance(kind, t.Pointer) and kind.reference else kind
    if note.pointee:
        place = f"{name}.data(), 0" if isinstance(stored, t.Array) else f"{name}, 0"
    elif isinstance(stored, t.Array) and stored.dims[0].upper is None:
        place = f"&{name}[0], 0"
    else:
        place = f"&{name}, sizeof({name})"
    return f"pw_note({number}, {note.role:d}, {place});"


def _unused_labels(site: Site) -> Iterator[int]:
    """Engines take labels just above those in use, so these count down from the top."""
    taken = {statement.label for statement in fortran_text.statements(site.file.data, site.file)}
    return itertools.filterfalse(taken.__contains__, range(98999, 0, -1))


def _fortran(site: Site, number: int, original: str, variants: Variants, labels: Iterator[int]) -> str:
    def lines(*texts: str) -> str:
        writer = site.writer()
        for text in texts:
            writer.line(text)
        return writer.text()

    declarations = ["integer(4) pw_variant", "external pw_enter, pw_leave, pw_trace, pw_note, pw_touch"]
    notes = [_fortran_note(number, note) for note in variants.notes or ()]
    if notes:
        notes = ["block", "intrinsic loc, sizeof", *notes, "end block"]
    # gfortran assumes that no address outlives a call, so it keeps a local in memory only for a call that is given it.
    own = (note.var for note in variants.notes or () if note.role is not Role.SCRATCH and not note.var.by_reference)
    touches = [_if_allocated(var, f"call pw_touch({var.name})") for var in own]
    parts = [
        site.mentions(),
        lines("block", *declarations, *notes, *touches, f"call pw_enter({number}, pw_variant)", *touches),
    ]
    parts += [lines("if (pw_variant == 0) then"), original]
    for variant, text in enumerate(variants.texts, 1):
        defined = dict.fromkeys(
            s.label for s in fortran_text.statements(encode(text), site.file) if s.label is not None
        )
        names = {name: f"pw{next(labels)}" for name in fortran_text.construct_names(text, site.file)}
        copy = fortran_text.rename(text, site.file, {label: next(labels) for label in defined}, names)
        parts += [lines(f"else if (pw_variant == {variant}) then"), copy.rstrip("\r\n") + site.file.newline]
    # The last touches keep `pw_leave` from being a tail call, whose frame would overwrite the locals.
    return "".join([*parts, lines("end if", *touches, f"call pw_leave({number})", *touches, "end block")])


def _fortran_note(number: int, note: Note) -> str:
    name, kind = note.var.name, note.var.type
    size = "0_8" if isinstance(kind, t.Array) and kind.shape == "assumed-size" else f"sizeof({name})"
    return _if_allocated(note.var, f"call pw_note({number}, {note.role:d}, loc({name}), {size})")


def _if_allocated(var: t.Var, call: str) -> str:
    allocatable = isinstance(var.type, t.Array) and var.type.shape == "allocatable"
    return f"if (allocated({var.name})) {call}" if allocatable else call
