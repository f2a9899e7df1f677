"""The C preprocessor, keeping the way back to the bytes on disk."""

import functools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from portwright.front.fortran.lines import MAX_INCLUDE_DEPTH, Line, Reader, endless_include, missing_include
from portwright.front.fortran.macros import MacroError, Macros
from portwright.ir import tree as t
from portwright.run.process import run
from portwright.source.errors import InputError
from portwright.source.files import Span

LIBRARY_HEADERS = {"mpif.h": "mpi", "omp_lib.h": "omp_lib", "openacc_lib.h": "openacc"}
_DIRECTIVE = re.compile(r"#\s*(\w*)(.*)", re.S)
_COMMENT_START = re.compile(r"""'[^']*'?|"[^"]*"?|/\*""")


@dataclass(slots=True)
class _Conditional:
    """`opening` starts the present branch; `settled` says that no later branch can be live."""

    opening: Line
    live: bool
    settled: bool
    holds_code: bool = False


def preprocess(path: Path, reader: Reader) -> Iterator[Line | t.Mark]:
    macros = Macros()
    for definition in _predefined(reader.dialect.openmp):
        macros.define(definition)
    for flag in reader.dialect.macros:
        name, equals, body = flag[2:].partition("=")
        if flag.startswith("-U"):
            macros.bodies.pop(name, None)
        elif re.match(r"[A-Za-z_]", name):
            macros.define(f"{name} {body if equals else 1}")
    macros.written.clear()
    yield from _Preprocessor(reader, macros, 0).read(path)
    given = {flag[2:].partition("=")[0] for flag in reader.dialect.macros if flag.startswith("-D")}
    reader.macros = macros.consulted_by_user(given)


@functools.cache
def _predefined(openmp: bool) -> list[str]:
    if compiler := shutil.which("gfortran"):
        argv = [compiler, "-E", "-dM", "-x", "f95-cpp-input", *(["-fopenmp"] * openmp), os.devnull]
        if definitions := re.findall(r"^#define (.*)", run(argv, timeout=30).stdout.decode("latin-1"), re.M):
            return definitions
    return ["__GFORTRAN__ 1", "__GNUC__ 12", "_LANGUAGE_FORTRAN 1", *(["_OPENMP 201511"] * openmp)]


class _Preprocessor:
    def __init__(self, reader: Reader, macros: Macros, depth: int) -> None:
        self.reader = reader
        self.macros = macros
        self.depth = depth
        self.open: list[_Conditional] = []

    def read(self, path: Path) -> Iterator[Line | t.Mark]:
        for line in _spliced(self.reader.lines(path)):
            skipping = next((conditional for conditional in self.open if not conditional.live), None)
            try:
                found = _DIRECTIVE.match(line.text)
                if skipping:
                    skipping.holds_code |= (
                        found[1] in ("define", "undef", "include") if found else self._is_code(line.text)
                    )
                if found:
                    yield from self._directive(found[1], found[2].strip(), line, skipping is None)
                elif not skipping:
                    yield self._expanded(line)
            except (MacroError, RecursionError) as error:
                message = str(error) if isinstance(error, MacroError) else "a macro expands without end"
                raise InputError(message, "correct it, or check the -D flags", line.file, line.number) from None
        if self.open:
            raise InputError("this #if has no #endif", "add the #endif", path, self.open[-1].opening.number)

    def _is_code(self, text: str) -> bool:
        is_comment = text.lstrip()[:1] in ("", "!") or (self.reader.dialect.fixed_form and text[0] in "cC*")
        return not is_comment or text.lstrip()[1:2] == "$"

    def _expanded(self, line: Line) -> Line:
        if not self.macros.used_in(line.text):
            return line
        known = self.macros.consulted.copy()
        try:
            expansion = self.macros.expand(line.text)
        except MacroError:
            if self._is_code(line.text):
                raise
            return line
        finally:
            if not self._is_code(line.text):
                self.macros.consulted = known
        before = line.origins or range(line.start, line.end)
        origins = [before[column] if column >= 0 else -1 for column in expansion.columns]
        return replace(line, text=expansion.text, origins=origins, symbols=expansion.symbols)

    def _directive(self, word: str, rest: str, line: Line, live: bool) -> Iterator[Line | t.Mark]:
        outer_live = live
        if word in ("if", "ifdef", "ifndef"):
            taken = live and self._holds(word, rest)
            self.open.append(_Conditional(line, taken, taken or not live))
        elif word in ("elif", "else", "endif"):
            if not self.open:
                raise MacroError(f"#{word} has no #if")
            current = self.open[-1]
            outer_live = all(conditional.live for conditional in self.open[:-1])
            opening = current.opening
            if current.holds_code and opening.text[1:].split() != ["if", "0"]:
                branch = Span(line.file, opening.end, line.start, opening.number + 1)
                self.reader.inactive.append(branch)
                yield t.Mark("inactive", opening.text.strip(), branch)
            current.opening, current.holds_code = line, False
            current.live = word != "endif" and not current.settled and (word == "else" or self.macros.holds(rest))
            current.settled |= current.live
            if word == "endif":
                self.open.pop()
        if outer_live:
            yield t.Mark("pragma" if word == "pragma" else "conditional", line.text.strip(), line.span)
        if not live:
            return
        if word == "define":
            self.macros.define(rest)
        elif word == "undef":
            self.macros.undefine(rest)
        elif word == "error":
            raise MacroError(f"#error {rest}")
        elif word == "include":
            yield from self._include(rest, line)

    def _holds(self, word: str, rest: str) -> bool:
        if word == "if":
            return self.macros.holds(rest)
        return self.macros.is_defined(re.split(r"\W", rest)[0]) == (word == "ifdef")

    def _include(self, rest: str, line: Line) -> Iterator[Line | t.Mark]:
        found = re.match(r'["<]([^">]+)', rest if rest[:1] in '"<' else self.macros.expand(rest).text)
        if not found:
            raise MacroError("#include needs a file name")
        if self.depth >= MAX_INCLUDE_DEPTH:
            raise endless_include(line.span)
        path = self.reader.find(found[1], [Path(line.file).parent])
        if path:
            yield from _Preprocessor(self.reader, self.macros, self.depth + 1).read(path)
        elif found[1] in LIBRARY_HEADERS:
            text = f"      include '{found[1]}'"
            yield replace(line, text=text, origins=[-1] * len(text))
        else:
            raise missing_include(found[1], line.span)


def _spliced(lines: list[Line]) -> Iterator[Line]:
    """Joins lines that end in a backslash, and removes C comments."""
    rest = iter(lines)
    for line in rest:
        if "/*" not in line.text and not line.text.rstrip().endswith("\\"):
            yield line
            continue
        text, origins, end, position = line.text, list(range(line.start, line.start + len(line.text))), line.end, 0
        while True:
            found = next((one for one in _COMMENT_START.finditer(text, position) if one[0] == "/*"), None)
            closing = text.find("*/", found.end()) if found else -1
            if found and closing >= 0:
                position = found.start()
                if text.startswith("#") and closing == found.end():  # `a/**/b` pastes, once a macro is used
                    position = closing + 2
                else:
                    text, origins = text[:position] + text[closing + 2 :], origins[:position] + origins[closing + 2 :]
                continue
            if not (found or text.rstrip().endswith("\\")) or (following := next(rest, None)) is None:
                break
            kept = len(text) if found else len(text.rstrip()) - 1
            text, end = text[:kept] + following.text, following.end
            origins[kept:] = range(following.start, following.start + len(following.text))
        yield replace(line, text=text, origins=origins, end=end)
