"""What a call may do to the order of threads, and which functions threads may call."""

import re
from collections.abc import Iterable, Mapping
from enum import Flag, auto

from portwright.analysis.library import FAILED_ASSERTIONS, behaviour_of
from portwright.audit.constructs import ENDS_IN_BARRIER, Construct
from portwright.ir import tree as t
from portwright.ir.walk import Node, children, walk

_SOUNDS_ORDERING = re.compile(r"lock|mutex|barrier|wait|sem_|atomic|sync|acquire|release|fence|once", re.IGNORECASE)


class Trait(Flag):
    NONE = 0
    OPENMP = auto()  # its summary leaves out its directives, so its accesses cannot be trusted
    BARRIER = auto()
    TASKWAIT = auto()
    SIGNALS = auto()  # it may make one thread wait for another
    DEVICE = auto()


_OF_KIND = {
    **dict.fromkeys((*ENDS_IN_BARRIER, "barrier"), Trait.BARRIER),
    **dict.fromkeys(("critical", "atomic", "flush", "ordered"), Trait.SIGNALS),
    "taskwait": Trait.TASKWAIT,
}


class Callees:
    """`bodies` has each function's statements with their constructs."""

    def __init__(self, program: t.Program, bodies: Mapping[str, tuple[t.Stmt, ...]]) -> None:
        self._functions = {function.key: function for function in program.functions}
        self._bodies = bodies
        self._calls = {key: _called(body) & bodies.keys() for key, body in bodies.items()}
        self._traits = dict.fromkeys(bodies, Trait.NONE)
        for key, body in bodies.items():
            for node in walk(*body):
                if isinstance(node, Construct):
                    device = Trait.DEVICE if node.kind.startswith("target") else Trait.NONE
                    self._traits[key] |= Trait.OPENMP | _OF_KIND.get(node.kind, Trait.NONE) | device
                elif isinstance(node, t.Stmt):
                    self._traits[key] |= self.of_statement(node)
        while grown := {
            key: self._traits[key] | self._traits[callee]
            for key, callees in self._calls.items()
            for callee in callees
            if self._traits[callee] not in self._traits[key]
        }:
            self._traits.update(grown)
        called = {callee for key, callees in self._calls.items() for callee in callees if callee != key}
        # Code that nothing here calls is taken to be used as its directives suggest.
        self._entered = {key for key, f in self._functions.items() if not f.is_main and key not in called}
        self.threaded = self._reached(self._called_under("parallel", "teams"))
        self.under_data_region = self._reached(self._called_under("target data"))

    def _called_under(self, *kinds: str) -> set[str]:
        nodes = (node for body in self._bodies.values() for node in walk(*body))
        return _called(node for node in nodes if isinstance(node, Construct) and node.kind in kinds)

    def _reached(self, keys: set[str]) -> set[str]:
        found = keys | self._entered
        while more := {callee for key in found for callee in self._calls.get(key, ())} - found:
            found |= more
        return found

    def is_unseen(self, call: t.Call) -> bool:
        known = call.key in self._functions or call.key in FAILED_ASSERTIONS or behaviour_of(call) is not None
        return not known and not call.name.lower().startswith("omp_")

    def of_statement(self, statement: t.Stmt) -> Trait:
        """Of the calls in its own expressions. Unseen code that is called for its effect alone may take a lock."""
        found = Trait.NONE
        for node in walk(*(child for child in children(statement) if isinstance(child, t.Expr))):
            if isinstance(node, t.Opaque) and node.effect is t.Effect.UNKNOWN:
                found |= Trait.SIGNALS
            if not isinstance(node, t.Call):
                continue
            found |= self._traits.get(node.key, Trait.NONE)
            if node.name.lower().startswith("omp_"):
                found |= Trait.OPENMP | (Trait.SIGNALS if node.name.lower().endswith("_lock") else Trait.NONE)
            elif self.is_unseen(node):
                for_effect = not isinstance(statement, t.Eval | t.Declare) or getattr(statement, "expr", None) is node
                if for_effect or _SOUNDS_ORDERING.search(node.name):
                    found |= Trait.SIGNALS
        return found


def _called(nodes: Iterable[Node]) -> set[str]:
    return {node.key for node in walk(*nodes) if isinstance(node, t.Call)}
