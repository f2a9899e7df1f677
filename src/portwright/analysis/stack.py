"""The local data of Fortran procedures, which gfortran moves from static memory to the stack under OpenMP."""

from collections.abc import Iterable
from functools import cache

from portwright.analysis.facts import Reason
from portwright.analysis.reasons import reason
from portwright.ir import tree as t
from portwright.ir.sizes import size_in_bytes
from portwright.ir.walk import walk
from portwright.source.files import Language, Span

# Threads get 2 MiB where the limit is `unlimited`.
_MOST_BYTES = 3 * 2**19


class Stacks:
    def __init__(self, program: t.Program) -> None:
        self._program = program
        self._functions = {function.key: function for function in program.functions}
        self._hosted: dict[str, list[t.Function]] = {}
        self._owners: dict[Span, t.Function] = {}  # an ENTRY has the span and the locals of its procedure
        for function in program.functions:
            self._owners.setdefault(function.span, function)
            self._hosted.setdefault(function.host, []).append(function)
        self._callees = cache(lambda key: self._called_by(self._functions[key].body))
        self._total = cache(lambda key: sum(self.locals(self._functions[key]).values()))
        self._has_fortran = any(function.language is Language.FORTRAN for function in program.functions)

    def locals(self, function: t.Function) -> dict[t.Var, int]:
        """The bytes of each variable that a procedure declares for its whole body; 0 where that is not a constant."""
        if function.language is not Language.FORTRAN:
            return {}
        function = self._owners[function.span]
        nodes = walk(*(s for user in (function, *self._hosted.get(function.key, ())) for s in user.body))
        return {
            var: size_in_bytes(var.type, self._program) or 0
            for var in dict.fromkeys(node.var for node in nodes if isinstance(node, t.Ref))
            if var.storage is t.Storage.LOCAL and var != function.result_var and not var.constant
            if var.key.rpartition("::")[0] in (function.key, function.key.removesuffix("_"))
        }

    def _called_by(self, statements: Iterable[t.Stmt]) -> list[str]:
        calls = (node for node in walk(*statements) if isinstance(node, t.Call))
        return list(dict.fromkeys(call.key for call in calls if call.key in self._functions))

    def reachable(self, statements: Iterable[t.Stmt]) -> list[t.Function]:
        found: dict[str, None] = {}
        waiting = self._called_by(statements)
        while waiting:
            if (key := waiting.pop()) not in found:
                found[key] = None
                waiting += self._callees(key)
        return [self._functions[key] for key in found]

    def why_too_deep(self, loop: t.Loop | t.While) -> Reason | None:
        """Why a thread may not make the calls that this loop makes."""
        for callee in self.reachable([loop]) if self._has_fortran else ():
            if (total := self._total(callee.key)) > _MOST_BYTES:
                sizes = self.locals(callee)
                largest = max(sizes, key=sizes.__getitem__)
                message = (
                    f"it calls `{callee.name}`, whose local data, chiefly `{largest.name}`, would take"
                    f" {total / 2**20:.1f} MiB of each thread's stack"
                )
                return reason("large-locals", message, loop.span, largest.span)
        return None
