"""Macros and `#if` conditions, as gfortran's traditional preprocessor reads them."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from portwright.ir.directives import closing
from portwright.ir.fortran.constants import quotient
from portwright.ir.fortran.tree import Macro

_WORD = re.compile(r"""'[^']*'?|"[^"]*"?|[A-Za-z_]\w*""")
_NAME = re.compile(r"[A-Za-z_]\w*")
_DEFINITION = re.compile(r"\s*([A-Za-z_]\w*)(?:\(([^)]*)\))?(.*)", re.S)
_INTEGER = re.compile(r"[-+(\s]*\d+[)\s]*")
_ARITHMETIC = re.compile(r"\([-+*/()\d\s]+\)")
_LOOSE = re.compile(r"[-+(\s]*\d[-+*/()\d\s]*[-+*/][-+*/()\d\s]*\d[)\s]*")
# Those that a compiler or a build system sets unasked.
_NOT_THE_USERS = re.compile(r"_[A-Z_]\w*|linux|unix|NDEBUG")
_MAX_EXPANSION = 100_000


class MacroError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Piece:
    """One of the `numbers` in a macro of integer arithmetic without brackets around it. A pair of brackets counts among
    its `operators`."""

    macro: str
    rank: int
    numbers: int
    operators: int


@dataclass(slots=True)
class Expansion:
    """`columns` holds each character's column in the input, or -1; `symbols` is as in `Line`."""

    text: str = ""
    columns: list[int] = field(default_factory=list)
    symbols: dict[int, str | Piece] = field(default_factory=dict)

    def copy(self, text: str, start: int, end: int) -> None:
        self.text += text[start:end]
        self.columns += range(start, end)

    def insert(self, other: "Expansion") -> None:
        self.symbols.update({len(self.text) + column: name for column, name in other.symbols.items()})
        self.text += other.text
        self.columns += [-1] * len(other.text)
        if len(self.text) > _MAX_EXPANSION:
            raise MacroError(f"a macro expands to more than {_MAX_EXPANSION} characters")


class Macros:
    """`consulted` has the names that were expanded or tested, and for each whether that was before it was `written`."""

    def __init__(self) -> None:
        self.bodies: dict[str, tuple[list[str] | None, str]] = {}
        self.written: set[str] = set()
        self.consulted: dict[str, bool] = {}

    def define(self, definition: str) -> None:
        found = _DEFINITION.match(definition)
        if not found:
            raise MacroError("#define needs a name")
        self.bodies[found[1]] = None if found[2] is None else _NAME.findall(found[2]), found[3].strip()
        self.written.add(found[1])

    def undefine(self, name: str) -> None:
        self.bodies.pop(name, None)
        self.written.add(name)

    def is_defined(self, name: str) -> bool:
        self._consult(name)
        return name in self.bodies

    def _consult(self, name: str) -> None:
        self.consulted.setdefault(name, name not in self.written)

    def consulted_by_user(self, given: Collection[str]) -> tuple[Macro, ...]:
        """Without the guards of included files. `given` are the names in -D flags."""
        found = []
        for name, is_open in sorted(self.consulted.items()):
            is_guard = is_open and name in self.written and self.bodies.get(name) == (None, "")
            is_own = name in given or name in self.written or not _NOT_THE_USERS.fullmatch(name)
            if is_own and not is_guard and _NAME.fullmatch(name):
                number = self._number(name)
                value = self.bodies[name][1] if name in self.bodies else None
                is_open &= value is not None or name not in self.written
                found.append(Macro(name, value if number is None else str(number), number is not None, is_open))
        return tuple(found)

    def _number(self, name: str) -> int | None:
        """Its value in an `#if`, if it is integer arithmetic."""
        try:
            text = self.expand(name).text
            tokens = re.findall(r"\d+|\S", text)[::-1]
            value = _evaluate(tokens, 0) if _ARITHMETIC.fullmatch(f"({text})") else None
        except (MacroError, IndexError, ValueError):
            return None
        return None if tokens else value

    def used_in(self, text: str) -> bool:
        return not self.bodies.keys().isdisjoint(_NAME.findall(text))

    def expand(self, text: str, active: frozenset[str] = frozenset()) -> Expansion:
        result, copied, position = Expansion(), 0, 0
        while found := _WORD.search(text, position):
            name, position = found[0], found.end()
            if name not in self.bodies or name in active:
                continue
            parameters, body = self.bodies[name]
            hidden = active | {name}
            if parameters is not None:
                if not text[position:].lstrip().startswith("("):
                    continue
                arguments, position = _arguments(name, text, text.index("(", position))
                if any(name in argument for argument in arguments):
                    hidden = active
                body = _substitute(body, dict(zip(parameters, arguments, strict=False)))
            self._consult(name)
            inner = self.expand(body.replace("/**/", ""), hidden)
            if parameters is None and _INTEGER.fullmatch(inner.text):
                digits = len(inner.text) - len(inner.text.lstrip("-+( \t"))
                inner.symbols = {digits: f"(-{name})" if inner.text.count("-") % 2 else name}
            elif (
                parameters is None
                and _ARITHMETIC.fullmatch(inner.text)
                and closing(inner.text, 0) == len(inner.text) - 1
            ):
                inner.symbols = {at: one for at, one in inner.symbols.items() if isinstance(one, str)}
                inner.symbols[0] = name
            elif parameters is None and _LOOSE.fullmatch(inner.text):
                inner.symbols = _pieces(name, inner.text)
            result.copy(text, copied, found.start())
            result.insert(inner)
            copied = position
        result.copy(text, copied, len(text))
        return result

    def holds(self, condition: str) -> bool:
        def is_defined(found: re.Match[str]) -> str:
            return "1" if self.is_defined(found[1] or found[2]) else "0"

        pattern = r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))"
        text = re.sub(pattern, is_defined, self.expand(re.sub(pattern, is_defined, condition)).text)
        for name in re.findall(r"\b[A-Za-z_]\w*", text):
            self._consult(name)
        tokens = re.findall(r"\w+|&&|\|\||[<>=!]=|<<|>>|\S", text)[::-1]
        try:
            value = _evaluate(tokens, 0)
        except (IndexError, ValueError):
            value, tokens = 0, ["?"]
        if tokens:
            raise MacroError(f"the condition `{condition.strip()}` is not understood")
        return value != 0


def _pieces(name: str, text: str) -> dict[int, str | Piece]:
    starts = [found.start() for found in re.finditer(r"\d[\d\s]*", text)]
    operators = len(re.findall(r"\*\*|[-+*/(]", text))
    return {start: Piece(name, rank, len(starts), operators) for rank, start in enumerate(starts)}


def _substitute(body: str, arguments: dict[str, str]) -> str:
    return _NAME.sub(lambda word: arguments.get(word[0], word[0]), body)


def _arguments(name: str, text: str, opening: int) -> tuple[list[str], int]:
    arguments, depth, start = [], 0, opening + 1
    for found in re.compile(r"""'[^']*'|"[^"]*"|[(),]""").finditer(text, opening):
        depth += (found[0] == "(") - (found[0] == ")")
        if depth == 0 or (depth == 1 and found[0] == ","):
            arguments.append(text[start : found.start()])
            start = found.end()
        if depth == 0:
            return arguments, start
    raise MacroError(f"the arguments of the macro {name} do not end on this line")


def _quotient(left: int, right: int) -> int:
    return int(quotient(left, right)) if right else 0


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda left, right: left << min(right, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda left, right: left - right * _quotient(left, right)},
]
_PREFIXES: dict[str, Callable[[int], int]] = {"!": operator.not_, "-": operator.neg, "+": int, "~": lambda x: -x - 1}


def _evaluate(tokens: list[str], level: int) -> int:
    """Consumes an expression from the end of `tokens`, which are reversed."""
    if level < len(_LEVELS):
        value = _evaluate(tokens, level + 1)
        while tokens and tokens[-1] in _LEVELS[level]:
            value = _LEVELS[level][tokens.pop()](value, _evaluate(tokens, level + 1))
        if level == 0 and tokens and tokens[-1] == "?":
            _, then, _, otherwise = tokens.pop(), _evaluate(tokens, 0), tokens.pop(), _evaluate(tokens, 0)
            return then if value else otherwise
        return value
    token = tokens.pop()
    if token in _PREFIXES:
        return _PREFIXES[token](_evaluate(tokens, level))
    if token == "(":
        value = _evaluate(tokens, 0)
        tokens.pop()
        return value
    if _NAME.fullmatch(token):
        return 0
    digits = token.lower().rstrip("ul")
    return int(digits, 8) if digits.isdigit() and digits.startswith("0") else int(digits, 0)
