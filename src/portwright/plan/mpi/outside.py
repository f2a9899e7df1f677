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
    **{"time": 0, "gettimeofday": 0, "times": 0, "timespec_get": 0, "clock_gettime": 1, "getrusage": 1},
}
_ONCE = frozenset({"remove", "rename", "unlink", "mkdir", "rmdir", "system", "access"})
_STDIN = frozenset({"scanf", "vscanf", "getchar", "gets"})
_UNSHARED = frozenset({"open", "close", "read", "write"})
_HARMLESS = re.compile(
    r"qsort|bsearch|atexit|str\w+|v?sn?printf|v?[sf]?scanf|setv?buf|setlocale|getopt(_long)?|tmpfile|fileno|isatty"
    r"|[a-z]time(_r)?|(local|gm|diff|mk|asc)time(_r)?|nanosleep|f[gs]etpos|f(seek|tell)o|clearerr|alloca|va_\w+"
    r"|__ctype_\w+|fe\w+(round|except)|bzero|ll?div|[ejlmn]rand48|seed48|[a-z]*_unlocked|_mm\d*_\w+|omp_\w+"
    r"|cblas_\w+|LAPACKE_\w+|[sdcz](gemm|gemv|axpy|dot|nrm2|scal|copy|gesv|getrf|getrs|syev|potrf)_?"
)
_FORTRAN_CLOCKS = re.compile(r"a call to (cpu_time|system_clock|date_and_time|etime|dtime|itime|idate|hostnm)$")
_FORTRAN_UNSHARED = re.compile(
    r"\b(execute_command_line|system|unlink|rename|chdir|chmod|link|symlnk|random_init|fgetc?|second|secnds|time8?"
    r"|mclock8?|getpid|omp_get_wtime|PAUSE)\b"
)
_CPP_CLOCKS = re.compile(r"clock::now|random_device::operator")
_CPP_UNSHARED = re.compile(r"\b(j?thread|async|filesystem|inline assembly)\b")


class Outside:
    """Raises `UndecomposableError` for what cannot be made to happen once, or the same on all ranks."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.reads_stdin = False
        self.contacts: list[Contact] = []
        self._opened: set[int | None] = set()
        self._units: dict[int, t.Stmt] = {}
        for function in scene.live_functions():
            if directive := next((m for m in function.marks if m.kind == "openmp" and m.compiled != ""), None):
                raise self._refusal(directive.span, "it has OpenMP directives", "port the serial source")
            for statement, node in () if function.library else with_statements(function):
                self.contacts += self._contacts(function, statement, node)
        for declare in scene.program.statics:
            if any(True for node in walk(declare) for _ in self._contacts(scene.program.functions[0], declare, node)):
                raise self._refusal(declare.span, "a clock or file is used before `main` starts", "move that into main")
        for unit, statement in self._units.items():
            if unit not in self._opened and None not in self._opened:
                raise self._refusal(statement.span, f"unit {unit} is used but never opened", "add an OPEN with FILE=")

    def _refusal(self, span: Span, problem: str, remedy: str) -> UndecomposableError:
        return UndecomposableError(f"{span.file.rpartition('/')[2]}:{span.line}: {problem}; remedy: {remedy}")

    def _contacts(self, function: t.Function, statement: t.Stmt, node: Node) -> Iterator[Contact]:
        match node:
            case t.Ref(var=t.Var(name="stdin" | "std::cin" | "cin", storage=t.Storage.STATIC)):
                self.reads_stdin |= function.language is not Language.FORTRAN
            case t.Call() if node.key not in self._scene.functions:
                yield from self._call(function, statement, node)
            case t.Opaque() if function.language is Language.FORTRAN:
                yield from self._fortran(function, statement, node)
            case t.Opaque() if _CPP_CLOCKS.search(node.reason):
                yield Contact("same", function, statement, node)
            case t.Opaque() if node.effect is t.Effect.IO:
                yield from self._stream(function, statement, node)
            case t.Opaque() if node.effect is t.Effect.UNKNOWN and _CPP_UNSHARED.search(node.reason):
                raise self._refusal(node.span, f"{node.reason} would happen on every rank", "take it out")

    def _call(self, function: t.Function, statement: t.Stmt, call: t.Call) -> Iterator[Contact]:
        name = call.name.rpartition("::")[2].removeprefix("__builtin_")
        fortran = function.language is Language.FORTRAN
        self.reads_stdin |= name in _STDIN
        if name in _CLOCKS and not fortran:
            position = _CLOCKS[name]
            places = [arg for arg in call.args[position : position + 1] if arg] if position is not None else []
            yield Contact("same", function, statement, call, tuple(one for one in places if not is_null(one)))
        elif name in _ONCE and not fortran:
            yield Contact("once", function, statement, call)
        elif name in ("fopen", "freopen"):
            yield Contact("open", function, statement, call)
        elif name in ("_exit", "_Exit", "quick_exit"):
            yield Contact("exit", function, statement, call)
        elif name in _UNSHARED or not self._is_harmless(call, name):
            problem = f"`{call.name}` is not visible, and would run on every rank"
            raise self._refusal(call.span, problem, f'add its source, or `pure = ["{call.name}"]` if it only computes')

    def _is_harmless(self, call: t.Call, name: str) -> bool:
        known = behaviour_of(call.key) is not None or call.key in FAILED_ASSERTIONS or call.key.startswith("__builtin")
        declared = {one.lower() for one in self._scene.analysis.options.pure}
        return known or bool(_HARMLESS.fullmatch(name)) or name.lower() in declared or call.name.startswith("std::")

    def _stream(self, function: t.Function, statement: t.Stmt, node: t.Opaque) -> Iterator[Contact]:
        text = (
            self._scene.program.files[node.span.file].text(node.span)
            if node.span.file in self._scene.program.files
            else ""
        )
        opens = bool(node.reads) and re.match(r"[\w.>()*-]+?\s*(\.|->)\s*open\s*\(", text)
        kind = getattr(node.reads[0].type if opens else node.type, "key", "") or repr(
            node.reads[0].type if opens else node.type
        )
        made = bool(node.reads) and not re.search("stream", repr(node.reads[0].type))
        if (stream := re.search(r"\b(?:basic_)?([io]?)fstream", kind)) and (opens or made):
            writes = stream[1] == "o" or re.search(r"::(out|app|trunc)\b", text)
            reads = stream[1] == "i" or re.search(r"::in\b", text)
            mode = "r+" if bool(writes) == bool(reads) else "w" if writes else "r"
            yield Contact("open", function, statement, node, mode="w+" if mode == "r+" and "::trunc" in text else mode)

    def _fortran(self, function: t.Function, statement: t.Stmt, node: t.Opaque) -> Iterator[Contact]:
        word = node.reason.split()[1] if node.reason.endswith(" statement") else ""
        text = re.sub(r"[\s&]", "", self._scene.program.files[node.span.file].text(node.span).lower())
        unit = re.search(rf"{word.lower()}(?:\((?:[^()]*,)??unit=|\()?([\w*]*)", text) if word else None
        literal = int(unit[1]) if unit and unit[1].isdigit() and f"{word.lower()}(" in text else None
        if _FORTRAN_CLOCKS.match(node.reason) and isinstance(statement, t.Eval):
            yield Contact("same", function, statement, node, node.writes)
        elif (
            node.effect is t.Effect.UNKNOWN
            or _FORTRAN_UNSHARED.search(node.reason)
            or _FORTRAN_CLOCKS.match(node.reason)
        ):
            raise self._refusal(node.span, f"{node.reason} may differ between ranks, or happen on each", "take it out")
        elif word in ("OPEN", "INQUIRE"):
            self._opened |= {literal} if word == "OPEN" else set()
            if re.search(r"[(,]file=", text):
                only_written = re.search("action=.write", text) and not re.search("status=(?!.(replace|unknown))", text)
                yield Contact("open", function, statement, node, mode="w" if only_written else "r+")
            elif word == "OPEN" and "scratch" not in text:
                raise self._refusal(node.span, "this OPEN names no file", "add FILE=")
        elif word in ("READ", "WRITE"):
            source = next((part for part in node.reads if unit and unit[1] and unit[1] != "*"), None)
            named = constant_value(source) if literal is None and isinstance(source, t.Symbol) else literal
            internal = source is not None and isinstance(getattr(source.type, "element", source.type), t.Text)
            self.reads_stdin |= word == "READ" and (
                named == 5
                or (named is None and not (internal and "read(" in text and unit and unit[1] not in ("", "*")))
            )
            if named not in (None, 0, 5, 6):
                self._units.setdefault(named or 0, statement)
