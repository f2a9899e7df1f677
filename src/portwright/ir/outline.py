"""What the tree leaves out of a C or C++ file, and a port needs in order to hand that file to nvcc."""

from dataclasses import dataclass, field

from portwright.source.files import Span


@dataclass(frozen=True, slots=True)
class Conversion:
    """One that only C makes unasked. A span that is not exact is the first word of a call in a macro's text."""

    span: Span
    to: str
    binds_tightly: bool


@dataclass(frozen=True, slots=True)
class MathsCall:
    """A call of the C library for which C++ would pick another overload. `name` holds the places where the function
    may be named, and `casts` has the type that each argument is converted to, or "". One that is `for_device` is of
    C++'s library, whose forms for whole numbers only the host has."""

    name: tuple[Span, ...]
    casts: tuple[str, ...]
    for_device: bool = False


@dataclass(frozen=True, slots=True)
class ArrayParameter:
    """An array parameter in a form that C++ lacks. With `varying_rows`, `pointer` declares it as a local variable.
    `body` is where its function's first statement may stand."""

    span: Span
    name: str
    varying_rows: bool
    constant: bool
    pointer: str
    body: int | None


@dataclass(frozen=True, slots=True)
class Bypassed:
    """A declaration of scalars with values that a jump may pass, which C++ forbids. `names` are where they stand."""

    span: Span
    names: tuple[int, ...]


@dataclass
class Outline:
    """Of one unit and the user's headers that it includes.

    `tops` are the declarations that stand directly in a namespace, and `local_types` the statements in functions that
    declare no variable. `signatures` has each declaration of a function under the line on which its definition starts,
    or else its name. `unqualified` are names of the standard library's, and `constants` the exported constants of C.
    `open_ends` are the closing braces of C functions that may end without the value that they should return.
    """

    files: set[str] = field(default_factory=set)
    tops: list[Span] = field(default_factory=list)
    local_types: list[Span] = field(default_factory=list)
    signatures: dict[tuple[str, int] | str, list[Span]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    global_names: set[str] = field(default_factory=set)
    exported: set[str] = field(default_factory=set)
    constants: list[Span] = field(default_factory=list)
    conversions: list[Conversion] = field(default_factory=list)
    maths: list[MathsCall] = field(default_factory=list)
    unqualified: list[Span] = field(default_factory=list)
    open_ends: list[Span] = field(default_factory=list)
    bypassed: list[Bypassed] = field(default_factory=list)
    arrays: list[ArrayParameter] = field(default_factory=list)
