"""An OpenMP directive's text, taken apart into its names and clauses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from portwright.ir import tree as t
from portwright.source.files import Span

# Longest first, since Fortran may leave out the blanks between them.
_NAMES = (
    *("target enter data", "target exit data", "cancellation point", "target update", "threadprivate", "target data"),
    *("distribute", "workshare", "taskgroup", "taskyield", "taskloop", "taskwait", "parallel", "sections", "critical"),
    *("requires", "section", "barrier", "ordered", "declare", "target", "atomic", "single", "master", "masked"),
    *("cancel", "depobj", "teams", "scope", "flush", "simd", "task", "loop", "scan", "for", "do"),
)
_NAME = re.compile(r"\s*(" + "|".join(name.replace(" ", r"\s*") for name in _NAMES) + ")")
_BY_LETTERS = {name.replace(" ", ""): name for name in _NAMES} | {"do": "for", "masked": "master"}
_COMBINES_WITH = {
    "target": {"teams", "parallel", "simd"},
    "teams": {"distribute", "loop"},
    "distribute": {"parallel", "simd"},
    "parallel": {"for", "sections", "workshare", "loop", "master"},
    "master": {"taskloop"},
    "for": {"simd"},
    "taskloop": {"simd"},
}
_CLAUSE = re.compile(r"[\s,]*(\w*)\s*")
_VARIABLE = re.compile(r"/\s*\w+\s*/|(?:[\w$]+\s*::\s*)*([\w$]+)")

OPERATORS = {"-": "+", ".and.": "&&", ".or.": "||", "iand": "&", "ior": "|", "ieor": "^"}  # of reductions, as in C
LOOP_NAMES = frozenset({"for", "simd", "distribute", "taskloop", "loop"})


@dataclass(frozen=True)
class Item:
    """One entry of a list of variables. `rest` follows the name: subscripts, a section or a member."""

    name: str
    rest: str


@dataclass(frozen=True)
class Clause:
    name: str
    argument: str

    def _halves(self) -> tuple[str, str]:
        parts = split(self.argument, ":")
        if len(parts) == 1:
            return "", parts[0]
        return (parts[1], parts[0]) if self.name in ("linear", "aligned") else (parts[0], ":".join(parts[1:]))

    @property
    def modifiers(self) -> list[str]:
        """What stands beside the list: `always` and `to` in `map(always, to: a)`."""
        return [word for part in split(self._halves()[0], ",") for word in part.split()]

    @property
    def value(self) -> str:
        return self._halves()[1]

    @property
    def items(self) -> list[Item]:
        found = ((_VARIABLE.search(part), part) for part in split(self.value, ","))
        return [Item(m[1] or "".join(m[0].split()), part[m.end() :].strip()) for m, part in found if m]


@dataclass(frozen=True, eq=False)
class Directive:
    """`names` has each part of a combined directive, with `do` as `for` and `masked` as `master`. An argument
    of the directive itself, as in `critical(name)`, is a clause without a name."""

    mark: t.Mark
    names: tuple[str, ...]
    clauses: tuple[Clause, ...]
    is_end: bool = False

    @property
    def span(self) -> Span:
        return self.mark.span

    def all(self, *names: str) -> list[Clause]:
        return [clause for clause in self.clauses if clause.name in names]

    def value(self, name: str) -> str | None:
        return next((clause.value for clause in self.all(name)), None)

    def number(self, name: str) -> int | None:
        """The clause's value, if it is a literal."""
        text = (self.value(name) or "").strip("() ")
        return int(text) if text.isdecimal() else None

    def listed(self, *names: str) -> set[str]:
        return {item.name for clause in self.all(*names) for item in clause.items}

    def never(self, name: str) -> bool:
        """Whether an `if` clause surely switches this part of the directive off."""
        applying = (clause for clause in self.all("if") if clause.modifiers in ([], [name]))
        return any(clause.value.strip("() ") in ("0", "false", ".false.") for clause in applying)


def parse_directive(mark: t.Mark) -> Directive | None:
    """None for anything but a directive that the compiler sees. One that is not known has no names."""
    text = mark.text if mark.compiled is None else mark.compiled
    if mark.kind != "openmp" or not text or text.startswith("!$"):
        return None
    is_end = text.startswith("end")
    position = 3 * is_end
    names: list[str] = []
    while match := _NAME.match(text, position):
        name = _BY_LETTERS["".join(match[1].split())]
        if (names and name not in _COMBINES_WITH.get(names[-1], ())) or text.startswith("len", match.end()):
            break
        names.append(name)
        position = match.end()
    return Directive(mark, tuple(names), tuple(_clauses(text, position)), is_end)


def _clauses(text: str, position: int) -> Iterator[Clause]:
    while position < len(text) and (match := _CLAUSE.match(text, position)):
        position = match.end()
        if text.startswith("(", position):
            end = closing(text, position)
            yield Clause(match[1], text[position + 1 : end].strip())
            position = end + 1
        elif match[1]:
            yield Clause(match[1], "")
        else:
            position += 1


def closing(text: str, opening: int) -> int:
    """Where the bracket at `opening` closes."""
    depth = 0
    for position in range(opening, len(text)):
        depth += (text[position] in "([") - (text[position] in ")]")
        if not depth:
            return position
    return len(text)


def split(text: str, separator: str) -> list[str]:
    """At each separator outside brackets. The `::` of C++ and the `:` of `?:` separate nothing."""
    parts, depth, choices = [""], 0, 0
    for token in re.findall(r"::|.", text, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        choices += token == "?" and not depth
        if token == separator and not depth and not choices:
            parts.append("")
        else:
            parts[-1] += token
            choices -= token == ":" and not depth and choices > 0
    return [part.strip() for part in parts]
