"""The place in a file where new code takes over from some statements."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

from portwright.emit import fortran_text
from portwright.emit.candidate import Region
from portwright.emit.fortran_text import Statement
from portwright.emit.writer import FortranWriter, Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.ir.walk import loops_in, walk
from portwright.source.edits import Edit, apply_edits
from portwright.source.files import Language, SourceFile, Span, decode, encode

_SKIP = "portwright: skip (serial fallback)"
_RUNTIME_NAME = re.compile(
    r"pw_(span|rows|apart|between|buffer|copy|free|threads?|move|trace|address|size|min|max|max_threads|zeros)(_add)?"
)


@lru_cache(maxsize=8)
def _procedure(file: SourceFile, start: int, end: int) -> list[Statement]:
    return fortran_text.statements(file.data[start:end], file)


@lru_cache(maxsize=8)
def _words(data: bytes) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", data.decode("latin-1").lower()))


def spliced(file: SourceFile, start: int, end: int, edits: Iterable[Edit]) -> str:
    """Bytes `start` to `end` of a file, with edits that lie among them."""
    moved = [replace(edit, start=edit.start - start, end=edit.end - start) for edit in edits]
    return decode(apply_edits(file.data[start:end], moved))


class Site:
    """Raises `UnprintableError` if the region's text cannot be replaced.

    In Fortran the region's lines may hold what belongs to its surroundings: a label that is jumped to, a DO
    end shared with an enclosing loop, statements across a `;`. `code` leaves those out; `finish` restores them.
    """

    def __init__(self, program: t.Program, region: Region) -> None:
        self.program = program
        self.region = region
        self.language = region.function.language
        self.fortran = self.language is Language.FORTRAN
        span = region.span
        if span.file not in program.files or not region.function.span.contains(span):
            raise UnprintableError("code that is included into a function")
        self.file = program.files[span.file]
        self._start, self._end = span.start, span.end
        self._before = self._after = ""
        self._own_edits: list[Edit] = []
        self._unshared: dict[int, int] = {}
        self._names: set[str] = set()
        self._check_preprocessor()
        if self.fortran:
            self._detach()
        elif not (region.statements[0].span.exact and region.statements[-1].span.exact):
            raise UnprintableError("a statement that comes from a macro")

    def writer(self) -> Writer:
        return writer_at(self.file, self.region.span, self.language)

    def show(self, expr: t.Expr) -> str:
        return print_expr(expr, self.language)

    def fresh(self, stem: str) -> str:
        """A name that neither the file nor an earlier call uses."""
        stem = "pw_" + "_".join(re.findall(r"[A-Za-z0-9]+", stem.removeprefix("pw_")))[:24]
        name, number = stem, 1
        while name.lower() in self._names or name.lower() in _words(self.file.data) or _RUNTIME_NAME.fullmatch(name):
            number += 1
            name = f"{stem}{number}"
        self._names.add(name.lower())
        return self.writer().cased(name)

    def code(self, edits: Iterable[Edit] = ()) -> str:
        """The region's own statements, with edits given in the file's positions."""
        code = spliced(self.file, self._start, self._end, [*edits, *self._own_edits])
        if self.fortran and not code.endswith("\n"):
            code += self.file.newline
        return fortran_text.rename(code, self.file, self._unshared, {}) if self._unshared else code

    def finish(self, code: str) -> str:
        """The text for the region's span."""
        return self._before + code + self._after

    @cached_property
    def in_block(self) -> bool:
        """Whether C allows several statements here."""
        before = self.file.data[max(0, self._start - 600) : self._start]
        before = before.partition(b"\n")[2] if self._start > 600 else before
        hidden = rb"""("(?:\\.|[^"\n])*"|'(?:\\.|[^'\n])*')|/\*.*?\*/|//[^\n]*|^[ \t]*#[ \t]*pragma[^\n]*"""
        code = re.sub(hidden, lambda match: b"''" * bool(match[1]), before, flags=re.DOTALL | re.MULTILINE)
        last_line = code.rstrip().rpartition(b"\n")[2].strip()
        return last_line.endswith((b";", b"{", b"}")) and not last_line.startswith(b"#")

    def mentions(self, unneeded: Collection[t.Var] = ()) -> str:
        """Statements that do nothing but name the implicitly typed variables that first appear in the region.

        They must precede a new BLOCK, to which gfortran would otherwise make those variables local.
        """
        nodes = list(walk(*self.region.statements))
        loops = [node for node in nodes if isinstance(node, t.Loop)]
        scoped = {node.var for node in nodes if isinstance(node, t.Declare)}
        scoped |= {loop.index for loop in loops if loop.declares_index}
        named = [*(loop.index for loop in loops), *(node.var for node in nodes if isinstance(node, t.Ref))]
        span = self.region.span
        first_here = (var for var in named if var.span.file == span.file and span.start <= var.span.start < span.end)
        names = dict.fromkeys(var.name for var in first_here if var not in scoped and var not in unneeded)
        if not (names and self.fortran):
            return ""
        writer = self.writer()
        writer.comment("Keeps implicitly typed variables from being local to the BLOCK.")
        for name in names:
            writer.line(f"if (.false.) {name} = {name}")
        return writer.text()

    def write_fallback(self, writer: Writer) -> None:
        """The original statements, marked to be left alone, and fit to stand beside a copy of themselves."""
        text = self.file.text(self.region.span)
        if re.search(r"^[ \t]*#[ \t]*(define|undef|include)\b|^[ \t]*include *['\"]", text, re.MULTILINE | re.I):
            raise UnprintableError("a definition or include inside code that must be copied")
        marks = []
        for statement in self.region.statements[1:]:
            if any(loops_in(statement)) and statement.span.start > self._start:
                at = statement.span
                marker = writer_at(self.file, at, self.language)
                marker.comment(_SKIP)
                marks.append(Edit(at.file, at.start, at.start, marker.text() + self._line_break(at)))
        code = self.code(marks)
        if self.fortran:
            labels = {s.label for s in fortran_text.statements(encode(code), self.file) if s.label is not None}
            old = {new: label for label, new in self._unshared.items()}
            spares = {label: self._spare_labels[1][old.get(label, label)] for label in labels}
            names = {name: f"{name[:50]}_serial" for name in fortran_text.construct_names(code, self.file)}
            code = fortran_text.rename(code, self.file, spares, names)
        else:
            named = {node.name for node in walk(*self.region.statements) if isinstance(node, t.Label)}
            if local := sorted(name for name in named if re.search(rf"\b{re.escape(name)}\s*:", code)):
                writer.line(f"__label__ {', '.join(local)};")
        writer.comment(_SKIP)
        writer.paste(code)

    def _line_break(self, at: Span) -> str:
        """What brings the statement `at` back to its column after a line put before it."""
        return "" if self.fortran else line_break(self.file, at)

    def _check_preprocessor(self) -> None:
        depth = 0
        for word in re.findall(r"^[ \t]*#[ \t]*(if|el|endif)", self.file.text(self.region.span), re.MULTILINE):
            if word != "if" and depth == 0:
                raise UnprintableError("a loop that starts inside an #if branch and ends outside it")
            depth += (word == "if") - (word == "endif")
        if depth:
            raise UnprintableError("a loop that ends inside an #if branch and starts outside it")

    @cached_property
    def _whole_procedure(self) -> list[Statement]:
        span = self.region.function.span
        return _procedure(self.file, span.start, span.end)

    @cached_property
    def _spare_labels(self) -> tuple[dict[int, int], dict[int, int]]:
        return fortran_text.spare_labels(self._whole_procedure)

    def _detach(self) -> None:
        span, file = self.region.span, self.file
        found = fortran_text.statements(file.data[span.start : span.end], file)
        first, last = self._own_statements(found)
        writer = FortranWriter(file, span)
        if first.label is not None:
            writer.line("continue", first.label)
            self._own_edits += [Edit(span.file, span.start + n, span.start + n + 1, " ") for n in first.label_positions]
        if not first.starts_line:
            self._start = span.start + first.positions[0]
            self._before = decode(file.data[span.start : span.start + first.start - 1]).rstrip() + file.newline
            self._own_edits.append(Edit(span.file, self._start, self._start, writer.margin))
        self._before += writer.text()
        writer = FortranWriter(file, span)
        offset = span.start - self.region.function.span.start
        enclosing = (s.do for s in self._whole_procedure if s.start < offset + first.start)
        if last.label is not None and any(do and do[1] and int(do[1]) == last.label for do in enclosing):
            self._unshared = {last.label: self._spare_labels[0][last.label]}
            writer.line("continue", last.label)
        self._after = writer.text()
        if not last.ends_line:
            self._end = span.start + last.end
            if rest := decode(file.data[self._end + 1 : span.end]).lstrip(" \t;"):
                self._after += writer.margin + rest

    def _own_statements(self, found: list[Statement]) -> tuple[Statement, Statement]:
        statements = self.region.statements
        if found and statements[0].span.exact and statements[-1].span.exact and len(statements) > 1:
            return found[0], found[-1]
        loop = statements[0]
        if len(statements) == 1 and isinstance(loop, t.Loop) and loop.form != "concurrent":
            header_end = loop.header.end - self.region.span.start
            name = loop.index.name.lower()
            starts = [n for n, s in enumerate(found) if s.start < header_end and (do := s.do) and do[2] == name]
            if len(starts) == 1 and (end := fortran_text.loop_end(found, starts[0])) is not None:
                return found[starts[0]], found[end]
        elif found and all(s.starts_line and s.ends_line for s in found):
            return found[0], found[-1]
        raise UnprintableError("a loop whose lines cannot be told from its neighbours'")


def line_break(file: SourceFile, at: Span) -> str:
    """A line break and the indentation of the C line that holds `at`."""
    line = decode(file.data[file.data.rfind(b"\n", 0, at.start) + 1 : at.start])
    return file.newline + line[: len(line) - len(line.lstrip(" \t"))]
