"""Where a program meets files, clocks and other things that would differ between ranks, or happen on each."""

import re
from collections.abc import Iterator

from portwright.analysis.library import FAILED_ASSERTIONS, behaviour_of
from portwright.analysis.points_to import is_null
from portwright.ir import tree as t
from portwright.ir.sizes import constant_value
from portwright.ir.walk import Node, walk
from portwright.plan.mpi.model import Contact, UndecomposableError
from portwright.plan.mpi.objects import with_statements
from portwright.plan.mpi.scene import Scene
from portwright.source.files import Language, Span

_CLOCKS: dict[str, int | None] = {
    **dict.fromkeys(["clock", "omp_get_wtime", "getpid", "getppid", "sysconf", "rdtsc", "__rdtsc", "arc4random"]),
    **dict.fromkeys(["ia32_rdtsc", "readcyclecounter"]),
    **{"time": 0, "gettimeofday": 0, "times": 0, "timespec_get": 0, "ftime": 0, "clock_gettime": 1, "getrusage": 1},
}
_ONCE = frozenset({"remove", "rename", "unlink", "mkdir", "rmdir", "system", "access"})
_STDIN = frozenset({"scanf", "vscanf", "getchar", "gets"})
_UNSHARED = frozenset({"open", "close", "read", "write"})
_HARMLESS = re.compile(
    r"qsort|bsearch|atexit|v?sn?printf|v?[sf]?scanf|setv?buf|setlocale|getopt(_long)?|tmpfile|fileno|isatty"
    r"|str(to(f|l?d|u?ll?|[iu]max|k_r)|[fp]time|error(_r)?|ndup|ncasecmp|casestr|pbrk|sep|coll|xfrm|lcpy|lcat|signal)"
    r"|ctime(_r)?|(local|gm|diff|mk|asc)time(_r)?|nanosleep|f[gs]etpos|f(seek|tell)o|clearerr|alloca|va_\w+"
    r"|__ctype_\w+|fe\w+(round|except)|bzero|ll?div|[ejlmn]rand48|seed48|[a-z]*_unlocked|_mm\d*_\w+|omp_\w+"
    r"|cblas_\w+|LAPACKE_\w+|[sdcz](gemm|gemv|axpy|dot|nrm2|scal|copy|gesv|getrf|getrs|syev|potrf)_?"
)
_FORTRAN_CLOCKS = re.compile(r"a call to (cpu_time|system_clock|date_and_time|etime|dtime|itime|idate|hostnm)$")
_FORTRAN_UNSHARED = re.compile(
    r"\b(execute_command_line|system|unlink|rename|chdir|chmod|link|symlnk|fgetc?|second|secnds|time8?"
    r"|mclock8?|getpid|omp_get_wtime|PAUSE)\b"
)
_CPP_CLOCKS = re.compile(r"clock::now|random_device::operator")
_CPP_UNSHARED = re.compile(r"\b(j?thread|async|filesystem|inline assembly)\b")


class Outside:
    """Raises `UndecomposableError` for what cannot be made to happen once, or the same on all ranks."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.stdin_readers: list[tuple[t.Function, t.Stmt, str]] = []
        self.contacts: list[Contact] = []
        self._opened: set[str] = set()
        self._transfers: list[tuple[t.Function, t.Stmt, str, bool]] = []
        for function in scene.live_functions():
            if directive := next((m for m in function.marks if m.kind == "openmp" and m.compiled != ""), None):
                raise self._refusal(directive.span, "it has OpenMP directives", "port the serial source")
            for statement, node in () if function.library else with_statements(function):
                self.contacts += self._contacts(function, statement, node)
        for declare in scene.program.statics:
            if any(True for node in walk(declare) for _ in self._contacts(scene.program.functions[0], declare, node)):
                raise self._refusal(declare.span, "a clock or file is used before `main` starts", "move that into main")
        self._settle_units()

    def _refusal(self, span: Span, problem: str, remedy: str) -> UndecomposableError:
        return UndecomposableError(f"{span.file.rpartition('/')[2]}:{span.line}: {problem}; remedy: {remedy}")

    def _contacts(self, function: t.Function, statement: t.Stmt, node: Node) -> Iterator[Contact]:
        match node:
            case t.Ref(var=t.Var(name="stdin" | "std::cin" | "cin", storage=t.Storage.STATIC)):
                self.stdin_readers += [(function, statement, "")] * (function.language is not Language.FORTRAN)
            case t.Call() if node.key not in self._scene.functions:
                yield from self._call(function, statement, node)
            case t.Opaque() if function.language is Language.FORTRAN:
                yield from self._fortran(function, statement, node)
            case t.Opaque() if _CPP_CLOCKS.search(node.reason):
                yield Contact("same", function, statement, node)
            case t.Opaque() if "destructor" not in node.reason and any(map(_is_entropy, (*node.reads, *node.writes))):
                problem = "a `random_device` is used as a generator, and would differ between ranks"
                raise self._refusal(node.span, problem, "seed an engine from it")
            case t.Opaque() if node.effect is t.Effect.IO:
                yield from self._stream(function, statement, node)
            case t.Opaque() if node.effect is t.Effect.UNKNOWN and _CPP_UNSHARED.search(node.reason):
                raise self._refusal(node.span, f"{node.reason} would happen on every rank", "take it out")

    def _call(self, function: t.Function, statement: t.Stmt, call: t.Call) -> Iterator[Contact]:
        name = call.name.rpartition("::")[2].removeprefix("__builtin_")
        fortran = function.language is Language.FORTRAN
        self.stdin_readers += [(function, statement, "")] * (name.removesuffix("_unlocked") in _STDIN)
        if name in _CLOCKS and not fortran:
            position = _CLOCKS[name]
            places = [arg for arg in call.args[position : position + 1] if arg] if position is not None else []
            yield Contact("same", function, statement, call, tuple(one for one in places if not is_null(one)))
        elif name in _ONCE and not fortran:
            yield Contact("once", function, statement, call)
        elif name in ("fopen", "freopen"):
            yield self._opening(function, statement, call)
        elif name in ("_exit", "_Exit", "quick_exit"):
            yield Contact("exit", function, statement, call)
        elif name in _UNSHARED or not self._is_harmless(call, name):
            problem = f"`{call.name}` is not visible, and would run on every rank"
            raise self._refusal(call.span, problem, f'add its source, or `pure = ["{call.name}"]` if it only computes')

    def _is_harmless(self, call: t.Call, name: str) -> bool:
        known = behaviour_of(call) is not None or call.key in FAILED_ASSERTIONS or call.key.startswith("__builtin")
        declared = {one.lower() for one in self._scene.analysis.options.pure}
        return known or bool(_HARMLESS.fullmatch(name)) or name.lower() in declared or call.name.startswith("std::")

    def _text(self, span: Span) -> str:
        file = self._scene.program.files.get(span.file)
        return file.text(span) if file else ""

    def _stream(self, function: t.Function, statement: t.Stmt, node: t.Opaque) -> Iterator[Contact]:
        """The constructor of a file stream, or its `open`."""
        text = self._text(node.span)
        if not node.reads:
            return
        first = _spelling(node.reads[0].type)
        opens = re.match(r"[\w.>()*-]+?\s*(\.|->)\s*open\s*\(", text)
        kind = first if opens else "" if "stream" in first else _spelling(node.type)
        if stream := re.search(r"\b(?:basic_)?([io]?)fstream", kind):
            writes = stream[1] == "o" or re.search(r"::(out|app|trunc)\b", text)
            reads = stream[1] == "i" or re.search(r"::in\b", text)
            mode = "r+" if bool(writes) == bool(reads) else "w" if writes else "r"
            yield self._opening(function, statement, node, "w+" if mode == "r+" and "::trunc" in text else mode)

    def _opening(self, function: t.Function, statement: t.Stmt, node: t.Expr, mode: str = "") -> Contact:
        if endless := re.search(r"/dev/(u?random|zero|stdin|tty)", self._text(node.span)):
            raise self._refusal(node.span, f"{endless[0]} cannot be copied for each rank", "read a plain file")
        return Contact("open", function, statement, node, mode=mode)

    def _fortran(self, function: t.Function, statement: t.Stmt, node: t.Opaque) -> Iterator[Contact]:
        text = re.sub(r"[\s&]", "", self._text(node.span).lower())
        if _FORTRAN_CLOCKS.match(node.reason):
            yield Contact("same", function, statement, node, node.writes)
        elif re.match(r"a call to random_(seed|init)", node.reason):
            yield Contact("same", function, statement, node)
        elif node.effect is t.Effect.UNKNOWN or _FORTRAN_UNSHARED.search(node.reason):
            raise self._refusal(node.span, f"{node.reason} may differ between ranks, or happen on each", "take it out")
        elif word := re.match(r"an? (OPEN|INQUIRE|READ|WRITE) statement", node.reason):
            yield from self._transfer(function, statement, node, word[1].lower(), text)

    def _transfer(
        self, function: t.Function, statement: t.Stmt, node: t.Opaque, word: str, text: str
    ) -> Iterator[Contact]:
        found = re.search(rf"{word}\((?:(?:[^()]|\([^()]*\))*?(?<=[(,])(?:new)?unit=)?([\w*%]+)", text)
        unit = found[1] if found else "*"
        spelled = next((part for part in node.reads if getattr(part, "name", "").lower() == unit), None)
        unit = str(constant_value(spelled)) if isinstance(spelled, t.Symbol) else unit
        names = (getattr(part, "base", part) for part in (*node.reads, *node.writes))
        internal = any(isinstance(n, t.Ref) and n.var.name.lower() == unit and _is_text(n.type) for n in names)
        if word == "open":
            self._opened.add(unit)
        if word in ("read", "write") and not internal:
            self._transfers.append((function, statement, unit, word == "read"))
        elif word in ("open", "inquire") and re.search(r"[(,]file=", text):
            only_written = re.search("action=.write", text) and not re.search("status=(?!.(replace|unknown))", text)
            yield self._opening(function, statement, node, "w" if only_written else "r+")
        elif word == "open" and "scratch" not in text:
            raise self._refusal(node.span, "this OPEN names no file", "add FILE=")

    def _settle_units(self) -> None:
        """A unit in a variable is taken for a file's, if the program opens any and never gives it the value 5."""
        standard = _names_of_unit_5(self._scene) if self._transfers else set()
        variable = any(not unit.isdigit() for unit in self._opened)
        for function, statement, unit, reads in self._transfers:
            if reads and self._opened and unit.rpartition("%")[2] in standard:
                self.stdin_readers.append((function, statement, unit))
            # An OPEN of unit 5 may not have run, so the runtime asks what the unit is connected to.
            if unit in self._opened - {"5"} or (self._opened and not unit.isdigit() and unit != "*"):
                continue
            if unit.isdigit() and unit not in ("0", "5", "6") and not variable:
                raise self._refusal(statement.span, f"unit {unit} is used but never opened", "add an OPEN with FILE=")
            if reads and (unit == "5" or not unit.isdigit()):
                self.stdin_readers.append((function, statement, ""))


def _names_of_unit_5(scene: Scene) -> set[str]:
    """The variables and components that an assignment or a call may give the number of the standard input."""
    flows: list[tuple[str, t.Expr]] = []
    for node in walk(*scene.program.statics, *(one for f in scene.live_functions() for one in f.body)):
        match node:
            case t.Assign():
                flows.append((_name_of(node.target), node.value))
            case t.Declare(value=t.Expr() as value):
                flows.append((node.var.name.lower(), value))
            case t.Call() if callee := scene.functions.get(node.key):
                flows += [(p.name.lower(), arg) for p, arg in zip(callee.parameters, node.args, strict=False) if arg]
    names = {name for name, value in flows if name and constant_value(value) == 5}
    while more := {name for name, value in flows if name and _name_of(value) in names} - names:
        names |= more
    return names


def _name_of(expr: t.Expr) -> str:
    return (expr.var.name if isinstance(expr, t.Ref) else expr.name if isinstance(expr, t.Member) else "").lower()


def _is_entropy(part: t.Expr) -> bool:
    return "random_device" in _spelling(getattr(part.type, "target", part.type))


def _spelling(type_: t.Type) -> str:
    return f"{getattr(type_, 'key', '')} {getattr(type_, 'spelling', '')}"


def _is_text(type_: t.Type) -> bool:
    return isinstance(getattr(type_, "element", type_), t.Text)
