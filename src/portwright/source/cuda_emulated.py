"""Preprocessed CUDA as the C++ that the emulator runs, with every line left in its place."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from portwright.source.cuda import Change, changed, changes, declarations, declared_names, in_function
from portwright.source.cuda_refusals import UnsupportedCudaError, unsupported
from portwright.source.tokens import Token, matching, tokens

# A macro that the build defines.
KERNEL_ATTRIBUTES = "PW_KERNEL_ATTRIBUTES"

_MARKER = re.compile(r'^# (\d+) "((?:\\.|[^"\\\n])*)"([ \d]*)\n', re.MULTILINE)
_CUDA = re.compile(r"__(?:global|device|host|shared|constant)__|<<<")
_SET_ASIDE = re.compile(r"^#aside (\d+)\n", re.MULTILINE)
_INCLUDE = re.compile(r"^#include(?:_next)? .*", re.MULTILINE)
_TESTS_ARCH = re.compile(r"^[ \t]*#[ \t]*(?:el)?if.*\b__CUDA_ARCH__\b", re.MULTILINE)
_QUALIFIERS = {"__global__", "__device__", "__host__", "__constant__", "__managed__", "__shared__"}
_STORAGE = {"__shared__", "__device__", "static"}


def emulated(preprocessed: str, runtime: Path, read: Callable[[str], str]) -> tuple[str, bool]:
    """The text, and whether the program's own code has `volatile` in it.

    `preprocessed` keeps its `#include` lines (gcc's -dI). `read` gives a file that its line markers name.
    """
    text, aside = _own_part(preprocessed, runtime)
    every = tokens(text)
    for offset, message, remedy in unsupported(text, every):
        raise UnsupportedCudaError(message, remedy, *_place(text, offset))
    words = [word for word in every if not word.directive]
    edits = [*changes(text, words), *_shared_variables(words), *_device_variables(words), *_kernels(text, words)]
    edits += [*_numbered_barriers(words), *_arch_guards(text, words, read)]
    taken = {start for start, end, _ in edits if end > start}
    for word in (word for word in words if word.text in _QUALIFIERS and word.start not in taken):
        # A shared variable that has no plain name to bind, such as an anonymous union, goes unchecked.
        edits.append((word.start, word.end, "thread_local" * (word.text == "__shared__")))
    whole = _SET_ASIDE.sub(lambda match: aside[int(match[1])], changed(text, edits))
    return _INCLUDE.sub("", whole), any(word.text == "volatile" for word in words)


def _own_part(text: str, runtime: Path) -> tuple[str, list[str]]:
    """Sets aside the system's headers and the runtime's, which are most of the text and need no change."""
    markers = list(_MARKER.finditer(text))
    ends = [marker.start() for marker in markers[1:]] + [len(text)]
    own: list[str] = []
    aside: list[str] = []

    def is_foreign(part: tuple[re.Match[str], int]) -> bool:
        marker, end = part
        return marker[2].startswith(str(runtime)) or ("3" in marker[3] and not _CUDA.search(text, marker.end(), end))

    for foreign, group in itertools.groupby(zip(markers, ends, strict=True), is_foreign):
        parts = list(group)
        piece = text[parts[0][0].start() : parts[-1][1]]
        own.append(f"#aside {len(aside)}\n" if foreign else piece)
        aside += [piece] * foreign
    return "".join(own), aside


def _place(text: str, offset: int) -> tuple[str, int]:
    *_, marker = _MARKER.finditer(text, 0, offset)
    return _file_of(marker), int(marker[1]) + text.count("\n", marker.end(), offset)


def _file_of(marker: re.Match[str]) -> str:
    return re.sub(r"\\(.)", r"\1", marker[2])


def _shared_variables(words: Sequence[Token]) -> Iterator[Change]:
    """Each becomes a reference to memory that the emulator gives it, with nothing on either side."""
    for first, last in declarations(words, {"__shared__"}):
        names = [words[name] for name, _ in declared_names(words, first, last)]
        if not names or any(word.text == "extern" for word in words[first:last]):
            continue
        storage = [word for word in words[first:last] if word.text in _STORAGE]
        yield from ((word.start, word.end, "typedef" * (word is storage[0])) for word in storage)
        for name in names:
            alias = f"pw_type_of_{name.text}"
            memory = f'pw::emulator::shared_variable(sizeof({alias}), "{name.text}")'
            yield name.start, name.end, alias
            yield words[last].end, words[last].end, f" static {alias} &{name.text} = *({alias} *){memory};"


def _device_variables(words: Sequence[Token]) -> Iterator[Change]:
    for first, last in declarations(words, {"__device__", "__constant__", "__managed__"}):
        head = {word.text for word in itertools.takewhile(lambda word: word.text != "=", words[first:last])}
        is_template = first > 0 and words[first - 1].text == ">"
        if is_template or head & {"extern", "const", "constexpr", "__shared__"} or in_function(words, first):
            continue
        for at, _ in declared_names(words, first, last):
            name, managed = words[at].text, str("__managed__" in head).lower()
            call = f'pw::emulator::device_variable(__builtin_addressof({name}), sizeof {name}, "{name}", {managed})'
            if words[at - 1].text != "::":
                yield words[last].end, words[last].end, f" static const bool pw_declared_{name} = {call};"


def _body(words: Sequence[Token], at: int) -> int | None:
    """The brace that opens the function whose head holds `at`."""
    while at < len(words) and words[at].text not in ";{":
        at = matching(words, at) + 1 if words[at].text == "(" else at + 1
    return at if at < len(words) and words[at].text == "{" else None


def _kernels(text: str, words: Sequence[Token]) -> Iterator[Change]:
    for at, word in enumerate(words):
        if word.text == "__global__" and (body := _body(words, at)) is not None:
            end = words[matching(words, body)].start
            yield word.start, word.end, KERNEL_ATTRIBUTES
            yield end, end, "pw::emulator::reached_end();"
        elif word.text == "__launch_bounds__":
            bounds = words[at + 1 : matching(words, at + 1) + 1]
            yield from ((part.start, part.end, "") for part in (word, *bounds))
            if (body := _body(words, at)) is not None:
                arguments = re.sub(r"\n(#.*)?", " ", text[bounds[0].start : bounds[-1].end])
                yield words[body].end, words[body].end, f"pw::emulator::limit_threads{arguments};"


def _numbered_barriers(words: Sequence[Token]) -> Iterator[Change]:
    """Two barriers on one line are two barriers."""
    for at, word in enumerate(words[:-2]):
        if word.text == "__syncthreads" and (words[at + 1].text, words[at + 2].text) == ("(", ")"):
            site = f"pw::Site(__builtin_FILE(), __builtin_LINE(), {at})"
            yield words[at + 1].end, words[at + 1].end, site


def _arch_guards(text: str, words: Sequence[Token], read: Callable[[str], str]) -> Iterator[Change]:
    """The text is compiled once, as for the device. A function that would differ on the host must not run there."""
    tests = {
        file: [source.count("\n", 0, test.start()) + 1 for test in _TESTS_ARCH.finditer(source)]
        for file in {_file_of(marker) for marker in _MARKER.finditer(text)}
        if "__CUDA_ARCH__" in (source := read(file))
    }
    if not any(tests.values()):
        return
    for body, end in _function_bodies(words):
        (file, first), (_, last) = _place(text, words[body].start), _place(text, words[end].start)
        if line := next((line for line in tests.get(file, ()) if first < line < last), 0):
            guard = f"pw::emulator::device_text_only(pw::Site(__builtin_FILE(), {line}))"
            yield words[body].end, words[body].end, f"if (!__builtin_is_constant_evaluated()) {guard};"


def _function_bodies(words: Sequence[Token]) -> Iterator[tuple[int, int]]:
    at = 1
    while at < len(words):
        if words[at].text == "{" and words[at - 1].text in (")", "const", "noexcept", "override"):
            before = words[matching(words, at - 1) - 1].text if words[at - 1].text == ")" else ""
            if before not in ("__attribute__", "alignas"):
                yield at, (at := matching(words, at))
        at += 1
