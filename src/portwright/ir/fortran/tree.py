"""The nodes. Procedures and derived types refer to each other by key; a variable is its own identity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from portwright.source.files import Span

# Types of one element. Rank and bounds belong to variables and expressions.


@dataclass(frozen=True, slots=True)
class Number:
    """`kind` is gfortran's: the bytes of a value, or of one part of a complex value."""

    family: Literal["integer", "real", "complex", "logical"]
    kind: int


@dataclass(frozen=True, slots=True)
class Text:
    """`length` is None where it is assumed, deferred, or only known from the value."""

    length: Expr | None


@dataclass(frozen=True, slots=True)
class Record:
    """`key` is in `Program.types`, or is "*" for CLASS(*), "(assumed)" for TYPE(*), "c_ptr" or "c_funptr"."""

    key: str
    polymorphic: bool = False


@dataclass(frozen=True, slots=True)
class Routine:
    """A procedure as a value. `interface` is in `Program.procedures`, or empty where the interface is implicit."""

    interface: str
    result: Type | None = None


@dataclass(frozen=True, slots=True)
class Void:
    """Of a subroutine's call, and of NULL() without a mold."""


Type = Number | Text | Record | Routine | Void
INTEGER, LONG, LOGICAL = Number("integer", 4), Number("integer", 8), Number("logical", 4)
VOID = Void()


@dataclass(frozen=True, slots=True)
class Dim:
    """`lower` is None only for a deferred shape; `upper` also for `*` and for an assumed shape."""

    lower: Expr | None
    upper: Expr | None


@dataclass(frozen=True, slots=True)
class Place:
    """Bytes shared through COMMON or EQUIVALENCE. `block` is in `Program.blocks`."""

    block: str
    offset: int


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """Also a named constant, a component, a dummy procedure or a procedure pointer.

    `name` is spelled as declared. `owner` is the key of the module, procedure or type that declares it.
    `attributes` may hold: dummy, result, parameter, save, allocatable, pointer, target, optional, value, volatile,
    contiguous, threadprivate, in, out, inout, private, associate, and nopass or pass:NAME on a component.
    `value` is a named constant's, already converted to `type`.
    """

    name: str
    type: Type
    owner: str
    span: Span
    dims: tuple[Dim, ...] = ()
    shape: Literal["scalar", "explicit", "assumed-size", "assumed-shape", "deferred"] = "scalar"
    attributes: frozenset[str] = frozenset()
    value: Expr | None = None
    place: Place | None = None

    @property
    def rank(self) -> int:
        return len(self.dims)

    def has(self, *attributes: str) -> bool:
        """Whether it has any of them."""
        return not self.attributes.isdisjoint(attributes)


# Expressions. Every conversion is written out, so both operands of an arithmetic operator or a comparison have one
# type; the exception is an integer exponent.


@dataclass(frozen=True, slots=True)
class Expr:
    type: Type
    rank: int


@dataclass(frozen=True, slots=True)
class Constant(Expr):
    """A real is its decimal digits, as "1.5e-3"; a string has one character for each byte."""

    value: int | bool | str


@dataclass(frozen=True, slots=True)
class Var(Expr):
    variable: Variable


@dataclass(frozen=True, slots=True)
class Triplet:
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


@dataclass(frozen=True, slots=True)
class Index(Expr):
    """An element or a section of `base`, a Var or a Component. A subscript of rank 1 is a vector subscript."""

    base: Expr
    subscripts: tuple[Expr | Triplet, ...]


@dataclass(frozen=True, slots=True)
class Substring(Expr):
    base: Expr
    lower: Expr | None
    upper: Expr | None


@dataclass(frozen=True, slots=True)
class Component(Expr):
    """`field` may be inherited. The parent component, and a complex value's `re` and `im`, have the owner ""."""

    base: Expr
    field: Variable


@dataclass(frozen=True, slots=True)
class Unary(Expr):
    op: Literal["-", "not", "()"]
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary(Expr):
    """`op` is one of + - * / ** // == /= < <= > >= and or eqv neqv."""

    op: str
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Convert(Expr):
    """Between numbers. INT, REAL, DBLE, LOGICAL and CMPLX of one argument are read as this too."""

    operand: Expr


@dataclass(frozen=True, slots=True)
class Intrinsic(Expr):
    """`name` is the generic one. `args` follow the standard's order, with None for an absent one and without KIND.

    A complex literal is `cmplx` of its two parts. Intrinsic subroutines have the type Void.
    """

    name: str
    args: tuple[Expr | None, ...]
    elemental: bool = False


@dataclass(frozen=True, slots=True)
class Named(Expr):
    """A procedure by its key. The key is missing from `Program.procedures` if nothing defines or describes it."""

    key: str


@dataclass(frozen=True, slots=True)
class Bound(Expr):
    """The specific binding `name` of `base`. `key` is what it means for the declared type."""

    base: Expr
    name: str
    key: str


@dataclass(frozen=True, slots=True)
class Call(Expr):
    """`callee` is Named, Bound, or a Var or Component of type Routine.

    Generics, defined operators, defined assignment and keywords are resolved: `args` are in the dummies' order,
    with None for an absent one, and include a passed object. An elemental call has the rank of its arguments.
    """

    callee: Expr
    args: tuple[Expr | None, ...]


@dataclass(frozen=True, slots=True)
class ImpliedDo(Expr):
    """In a constructor or an I/O list. In a constructor `index` is a variable of its own, declared nowhere else."""

    items: tuple[Expr, ...]
    index: Variable
    start: Expr
    stop: Expr
    step: Expr | None


@dataclass(frozen=True, slots=True)
class ArrayOf(Expr):
    """An array constructor. As an initial value it may have any rank, and lists the elements in storage order."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class RecordOf(Expr):
    """A structure constructor, with the components that were given, in the order of their declaration."""

    values: tuple[tuple[Variable, Expr], ...]


@dataclass(frozen=True, slots=True)
class Format(Expr):
    """The FORMAT statement with this label; `text` includes the outer brackets."""

    label: int
    text: str


@dataclass(frozen=True, slots=True)
class Namelist(Expr):
    name: str
    members: tuple[Var, ...]


@dataclass(frozen=True, slots=True)
class Verbatim(Expr):
    """Text in the target language that binds as tightly as a name. Only an emitter makes one."""

    text: str


# Statements. Arithmetic IF, computed and assigned GO TO, and ASSIGN are read as If, Select, Goto and Assign.


@dataclass(frozen=True, slots=True)
class Stmt:
    span: Span


Body = tuple[Stmt, ...]


@dataclass(frozen=True, slots=True)
class Comment(Stmt):
    """`text` is None for a blank line. A `trailing` one stood on the line of the statement before it."""

    text: str | None
    trailing: bool = False


@dataclass(frozen=True, slots=True)
class Directive(Stmt):
    """An OpenMP directive: what follows `omp`, in lower case.

    `names` gives the variables that its words may mean, and `values` its clauses' expressions by their text.
    """

    text: str
    names: Mapping[str, tuple[Variable, ...]] = field(hash=False)
    values: Mapping[str, Expr] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Declare(Stmt):
    """`value` is the initial value, from the declaration or from DATA, or a component's default."""

    variable: Variable
    value: Expr | None = None


@dataclass(frozen=True, slots=True)
class Assign(Stmt):
    target: Expr
    value: Expr


@dataclass(frozen=True, slots=True)
class Point(Stmt):
    """Pointer assignment. `bounds` are those written after the pointer's name."""

    target: Expr
    value: Expr
    bounds: tuple[Dim, ...] = ()


@dataclass(frozen=True, slots=True)
class Invoke(Stmt):
    """CALL of a Call or an Intrinsic. `labels` are the alternate returns, which are not among the arguments."""

    call: Expr
    labels: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class If(Stmt):
    """ELSE IF is an If that is alone in `otherwise`."""

    condition: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, slots=True)
class Case:
    """Each of `values` is one value, or a range without a step. CASE DEFAULT has none."""

    values: tuple[Expr | Triplet, ...]
    body: Body


@dataclass(frozen=True, slots=True)
class Select(Stmt):
    value: Expr
    cases: tuple[Case, ...]


@dataclass(frozen=True, slots=True)
class Do(Stmt):
    """`name` is what Exit and Cycle call it: unique in its procedure, and a valid identifier."""

    name: str
    index: Variable
    start: Expr
    stop: Expr
    step: Expr | None
    body: Body


@dataclass(frozen=True, slots=True)
class While(Stmt):
    """Endless without a `condition`. With `tests_last` the body runs first, and Cycle goes to the test."""

    name: str
    condition: Expr | None
    body: Body
    tests_last: bool = False


@dataclass(frozen=True, slots=True)
class Block(Stmt):
    """BLOCK, whose body starts with its Declare statements, or a named construct that an Exit leaves."""

    name: str
    body: Body


@dataclass(frozen=True, slots=True)
class Exit(Stmt):
    name: str


@dataclass(frozen=True, slots=True)
class Cycle(Stmt):
    name: str


@dataclass(frozen=True, slots=True)
class Label(Stmt):
    """Only labels that something jumps to are kept. One that ends a DO is last in the loop's body."""

    label: int


@dataclass(frozen=True, slots=True)
class Goto(Stmt):
    label: int


@dataclass(frozen=True, slots=True)
class Return(Stmt):
    alternate: Expr | None = None


@dataclass(frozen=True, slots=True)
class Stop(Stmt):
    code: Expr | None
    error: bool = False
    quiet: Expr | None = None


@dataclass(frozen=True, slots=True)
class Io(Stmt):
    """`verb` is read, write (also for PRINT), open, close, inquire, rewind, backspace, endfile, flush or pause.

    `controls` has the specifiers by name, with None for `*`; a namelist group is under "nml".
    `branches` has the labels of err, end and eor.
    """

    verb: str
    controls: Mapping[str, Expr | None] = field(hash=False)
    items: tuple[Expr, ...]
    branches: Mapping[str, int] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Allocation:
    target: Expr
    bounds: tuple[Dim, ...]


@dataclass(frozen=True, slots=True)
class Allocate(Stmt):
    """`options` may have stat, errmsg, source and mold. `type` is the one written before `::`."""

    items: tuple[Allocation, ...]
    options: Mapping[str, Expr] = field(hash=False)
    type: Type | None = None


@dataclass(frozen=True, slots=True)
class Deallocate(Stmt):
    """NULLIFY is read as Point to the intrinsic `null`."""

    items: tuple[Expr, ...]
    options: Mapping[str, Expr] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Where(Stmt):
    """A masked ELSEWHERE is a Where that is alone in `otherwise`."""

    mask: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, slots=True)
class Range:
    """`index` is a variable of its own, declared nowhere else."""

    index: Variable
    start: Expr
    stop: Expr
    step: Expr | None


@dataclass(frozen=True, slots=True)
class Forall(Stmt):
    """DO CONCURRENT is read as nested Do statements instead."""

    ranges: tuple[Range, ...]
    mask: Expr | None
    body: Body


@dataclass(frozen=True, slots=True)
class Associate(Stmt):
    """Each name has the attribute "associate", and the shape "assumed-shape" if it is an array."""

    names: tuple[tuple[Variable, Expr], ...]
    body: Body


@dataclass(frozen=True, slots=True)
class Guard:
    """TYPE IS, CLASS IS if `type` is polymorphic, or CLASS DEFAULT if it is None. `name` is the selector in `body`."""

    type: Type | None
    name: Variable
    body: Body


@dataclass(frozen=True, slots=True)
class SelectType(Stmt):
    selector: Expr
    guards: tuple[Guard, ...]


@dataclass(frozen=True, slots=True)
class Binding:
    """`key` is the procedure, or the interface of a deferred one. `passed` is the object's place among the dummies."""

    name: str
    key: str
    passed: int | None
    deferred: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class DefineType(Stmt):
    """`body` has Declare and Comment. It and `bindings` leave out what is only inherited from the type `parent`.

    `assigns` has the keys of the bound defined assignments.
    """

    key: str
    name: str
    owner: str
    parent: str
    body: Body
    bindings: tuple[Binding, ...] = ()
    finalizers: tuple[str, ...] = ()
    assigns: tuple[str, ...] = ()
    abstract: bool = False

    @property
    def fields(self) -> tuple[Variable, ...]:
        return tuple(stmt.variable for stmt in self.body if isinstance(stmt, Declare))


# Program units.


@dataclass(frozen=True, slots=True, eq=False)
class Procedure:
    """An external procedure's key is its name in lower case; others are `owner::name`.

    Each ENTRY is a procedure of its own. An "interface" only describes one. A "formula" is a statement function, among
    its host's `contained`. A "data" unit runs before the program does, as BLOCK DATA.
    `declarations` has Declare, DefineType and Comment, for dummies too; `data` is what remains of DATA, and runs once.
    `attributes` may hold: pure, elemental, recursive, private, alternate (it has alternate returns).
    `code` is the lines between its declarations and its END, where other code could take their place.
    """

    key: str
    name: str
    kind: Literal["program", "subroutine", "function", "interface", "formula", "data"]
    owner: str
    span: Span
    dummies: tuple[Variable, ...] = ()
    result: Variable | None = None
    declarations: Body = ()
    data: Body = ()
    body: Body = ()
    contained: tuple[Procedure, ...] = ()
    attributes: frozenset[str] = frozenset()
    c_name: str = ""
    formats: Mapping[int, str] = field(default_factory=dict)
    comments: tuple[Comment, ...] = ()
    code: Span | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Module:
    """A submodule has its ancestor's key. A `hidden` one holds the saved variables that ENTRY points share.

    `generics` gives the specific procedures' keys for each generic name.
    """

    key: str
    name: str
    span: Span
    declarations: Body
    procedures: tuple[Procedure, ...]
    comments: tuple[Comment, ...] = ()
    generics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    hidden: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Storage:
    """A COMMON block (`name` is empty for the blank one), or one set of equivalenced variables.

    `layouts` has the variables as each scope sees them. `owner` is the scope of a set that is not in COMMON.
    """

    key: str
    name: str
    size: int
    layouts: tuple[tuple[Variable, ...], ...]
    owner: str = ""
    saved: bool = True


@dataclass(frozen=True, slots=True)
class Macro:
    """One that was expanded or tested. `value` is None if it is not defined. A -D flag can set one that `is_open`.

    The value of one that `is_integer` is a number, as C writes it.
    """

    name: str
    value: str | None
    is_integer: bool
    is_open: bool


@dataclass(frozen=True, slots=True, eq=False)
class File:
    """`path` is relative to the project's root. `comments` follow the last unit."""

    path: str
    units: tuple[Module | Procedure, ...]
    comments: tuple[Comment, ...] = ()
    macros: tuple[Macro, ...] = ()


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that is not covered, as a noun phrase."""

    span: Span
    what: str

    @staticmethod
    def of_fault(span: Span, error: Exception) -> Gap:
        cause = f"{type(error).__name__}: {str(error)[:80]}"
        return Gap(span, f"a statement on which the translator failed ({cause}); report it if gfortran accepts it")


# What invalid Fortran, or a bug, raises while one statement is read or written. The other statements are still listed.
FAULTS = (AssertionError, AttributeError, LookupError, StopIteration, TypeError, ValueError)


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    """With `beside_fortran` it is part of a program, whose other procedures and whose data stay in Fortran."""

    files: tuple[File, ...]
    procedures: Mapping[str, Procedure]
    types: Mapping[str, DefineType]
    blocks: Mapping[str, Storage]
    gaps: tuple[Gap, ...] = ()
    beside_fortran: bool = False
