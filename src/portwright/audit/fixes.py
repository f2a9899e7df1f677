"""Edits to directives as they are written. Each gives nothing where a macro hides the text."""

import re
from collections.abc import Iterable, Mapping

from portwright.ir import tree as t
from portwright.ir.directives import OPERATORS, Directive, closing, split
from portwright.source.edits import Edit, apply_edits
from portwright.source.files import Language, SourceFile, Span, encode

Fix = tuple[Edit, ...]
_C_COMMENTS = re.compile(r"/\*.*?\*/|//.*", re.DOTALL)
_C_JOINS = re.compile(r"\\\r?\n")
_FORTRAN_JOINS = re.compile(r"^[ \t]*[!c*]\$omp&?|^[c*].*|!.*|&", re.IGNORECASE | re.MULTILINE)
_FIXED_JOINS = re.compile(r"^[!c*]\$omp.|^[c*].*|!.*", re.IGNORECASE | re.MULTILINE)


class Editor:
    """Changes to one directive. They are made one after the other, and come out as one edit."""

    def __init__(self, file: SourceFile, directive: Directive) -> None:
        self._file, self._span = file, directive.span
        self._fortran = file.language is Language.FORTRAN
        self._original = self._text = file.text(directive.span).rstrip("\r\n")
        self._failed = not (directive.span.exact and directive.span.file == file.path)
        self.dropped = ""
        self._upper = "$OMP" in self._text

    def _code(self) -> str:
        """The text, with blanks for its comments and continuation marks."""
        patterns = (
            (_FIXED_JOINS if self._file.fixed_form else _FORTRAN_JOINS,) if self._fortran else (_C_COMMENTS, _C_JOINS)
        )
        code = self._text
        for pattern in patterns:
            code = pattern.sub(lambda match: " " * len(match[0]), code)
        return code.lower() if self._fortran else code

    def _put(self, start: int, end: int, new: str) -> "Editor":
        """What spans a line break is replaced on its first line, and the break stays."""
        code, kept = self._code(), self._text[start:end]
        pairs = list(zip(kept, code[start:end], strict=True))
        if "\n" in kept or any(plain.isspace() and not char.isspace() for char, plain in pairs):
            new += "".join(char for char, plain in pairs if plain.isspace())
        self._text = self._text[:start] + new + self._text[end:]
        return self

    def _keyword(self, clause: str) -> str:
        name, bracket, rest = clause.partition("(")
        return (name.upper() if self._upper else name) + bracket + rest

    def add(self, clause: str) -> "Editor":
        code, clause = self._code(), self._keyword(clause)
        end = code.rfind('"') if code.startswith("_Pragma") else len(code.rstrip())
        line = self._text.rfind("\n", 0, end) + 1
        if not self._fortran or end - line + len(clause) < self._file.columns:
            return self._put(end, end, f" {clause}")
        sentinel = re.match(r"\s*.\$omp", self._text[line:], re.IGNORECASE)
        self._put(end, end, "" if self._file.fixed_form else " &")
        self._text += f"{self._file.newline}{sentinel[0] if sentinel else '!$omp'}& {clause}"
        return self

    def drop(self, name: str) -> "Editor":
        """Removes a clause, with its argument."""
        code = self._code()
        if not (match := re.search(rf"(,[ \t]*| ?)\b{name}\b(\s*\()?", code)):
            self._failed = True
            return self
        return self._put(match.start(), closing(code, match.end() - 1) + 1 if match[2] else match.end(), "")

    def unlist(self, variable: str, *clauses: str) -> "Editor":
        """Takes a variable out of these clauses' lists; `dropped` then has its entry, with any section."""
        code = self._code()
        name = variable.lower() if self._fortran else variable
        for match in re.finditer(rf"(,[ \t]*| ?)\b({'|'.join(clauses)})\s*\(", code):
            end = closing(code, match.end() - 1)
            entries = split(split(code[match.end() : end], ":")[-1], ",")
            entry = next((each for each in entries if re.match(rf"{re.escape(name)}\b", each)), None)
            if entry is None:
                continue
            self.dropped = " ".join(entry.split())
            if len(entries) == 1:
                return self._put(match.start(), end + 1, "")
            quoted = re.escape(entry)
            pattern = rf",\s*{quoted}\s*$" if entry is entries[-1] else rf"(?<![\w$]){quoted}\s*,[ \t]*(?![^\[]*\])"
            if found := re.compile(pattern).search(code, match.end(), end):
                return self._put(found.start(), found.end(), "")
        self._failed = True
        return self

    def fix(self) -> Fix:
        if self._failed or self._text == self._original:
            return ()
        # The smallest edit, so that several fixes to one directive can be made together.
        head = _common_length(self._original, self._text)
        old, new = self._original[head:], self._text[head:]
        tail = _common_length(old[::-1], new[::-1])
        start = self._span.start + len(encode(self._original[:head]))
        return (Edit(self._file.path, start, start + len(encode(old[: len(old) - tail])), new[: len(new) - tail]),)


def _common_length(left: str, right: str) -> int:
    return next((n for n, (x, y) in enumerate(zip(left, right, strict=False)) if x != y), min(len(left), len(right)))


def line_before(file: SourceFile, span: Span, directive: str) -> Fix:
    """A new directive on a line of its own, if what `span` names starts a line."""
    start = file.data.rfind(b"\n", 0, span.start) + 1
    indent = re.match(rb"[ \t]*", file.data[start:])
    width = indent.end() if indent else 0
    fortran = file.language is Language.FORTRAN
    labelled = fortran and file.data[start + width : start + width + 1].isdigit()
    if span.file != file.path or span.start > start + width or labelled:
        return ()
    lead = "" if file.fixed_form else file.data[start : start + width].decode()
    return (Edit(file.path, start, start, f"{lead}{'!$omp' if fortran else '#pragma omp'} {directive}{file.newline}"),)


def without_lines(file: SourceFile, *directives: Directive | None) -> Fix:
    edits = []
    for span in (directive.span for directive in directives if directive):
        start = file.data.rfind(b"\n", 0, span.start) + 1
        end = file.data.find(b"\n", span.end - 1) + 1
        if not span.exact or not end or file.data[start : span.start].strip() or file.data[span.end : end].strip():
            return ()
        edits.append(Edit(file.path, start, end, ""))
    return tuple(edits)


def patched(files: Mapping[str, SourceFile], fixes: Iterable[Fix]) -> dict[str, bytes]:
    """The changed files. A fix is left out if it clashes with an earlier one, or they overfill a Fortran line."""
    kept: list[Edit] = []
    changed: dict[str, bytes] = {}
    for fix in fixes:
        edits = [*kept, *fix]
        try:
            tried = {e.file: apply_edits(files[e.file].data, (x for x in edits if x.file == e.file)) for e in fix}
        except ValueError:
            continue
        if all(
            _overfull(files[path], data) <= _overfull(files[path], files[path].data) for path, data in tried.items()
        ):
            kept, changed = edits, changed | tried
    return changed


def _overfull(file: SourceFile, data: bytes) -> int:
    directives = re.findall(rb"(?im)^[ \t]*[!c*]\$omp[^!\r\n]*", data) if file.language is Language.FORTRAN else ()
    return sum(len(line.rstrip()) > file.columns for line in directives)


def operator_name(op: str, function: t.Function) -> str:
    fortran = {meaning: name for name, meaning in OPERATORS.items() if name != "-"}
    return fortran.get(op, op) if function.language is Language.FORTRAN else op
