"""Decides for each kernel whether it runs as loops over its threads, and for each of those how."""

from collections.abc import Collection
from dataclasses import dataclass

from portwright.ir.device import DeviceCode, Function, Variable
from portwright.plan.threads.cutting import Cutter, statements_to_open
from portwright.plan.threads.lanes import Lanes
from portwright.plan.threads.reach import Reach
from portwright.plan.threads.steps import Region, Split, UnsplittableError
from portwright.plan.threads.storage import place_variables
from portwright.plan.threads.uniformity import Uniformity
from portwright.plan.threads.uses import Uses
from portwright.plan.threads.vectors import settle_regions


@dataclass(frozen=True)
class Plan:
    """`splits` has kernels and the waiting functions that they call. `on_fibers` has the other kernels."""

    reach: Reach
    uses: Uses
    splits: dict[Function, Split]
    on_fibers: dict[Function, UnsplittableError]


def plan_threads(code: DeviceCode, barred: Collection[Function] = ()) -> Plan:
    """The `barred` functions are left as they are."""
    planner = _Planner(code)
    for function in barred:
        planner.failures[function] = UnsplittableError(f"the split form of `{function.name}` did not compile", function)
    while not planner.attempt():
        pass
    return planner.result()


class _Planner:
    def __init__(self, code: DeviceCode) -> None:
        self._reach = Reach(code)
        self._uses = Uses(self._reach)
        self._kernels = [function for function in code.functions if function.kernel]
        self._waiting = [f for f in code.functions if not f.kernel and self._reach.is_waiting(f.name)]
        self._in_order: set[Function] = set()
        self._splits: dict[Function, Split] = {}
        self.failures: dict[Function, UnsplittableError] = {}

    def attempt(self) -> bool:
        """False if some function had to give up the reordering of its loops, which changes what is uniform."""
        reach, uses = self._reach, self._uses
        self._splits, opened = {}, {}
        for function in (*self._kernels, *self._waiting):
            try:
                if function not in self.failures:
                    self._check(function)
                    lanes = None if function in self._in_order else Lanes(uses)
                    opened[function] = statements_to_open(function, reach, lanes)
            except UnsplittableError as error:
                self.failures[function] = error
        whole = {f for f in opened if f.kernel and not opened[f] and not reach.waits_in(reach.reached(f))}
        uniform = Uniformity(reach, uses, {f: statements for f, statements in opened.items() if f not in whole})
        for function, statements in opened.items():
            try:
                if function in whole:
                    region = Region(list(function.body.children), last=True)
                    split = Split(function, [region], [region], self._changed_parameters(function), whole=True)
                else:
                    split = Cutter(function, statements, reach, uses, uniform).cut()
                    place_variables(split, uses)
                self._check_unnamed(function)
                settle_regions(split, reach, uses)
                self._splits[function] = split
            except UnsplittableError as error:
                if function not in self._in_order and statements != statements_to_open(function, reach, None):
                    self._in_order.add(function)
                    return False
                self.failures[function] = error
        return True

    def _changed_parameters(self, function: Function) -> set[Variable]:
        """With those that an inactive `#if` branch names, since the port may be built with it."""
        file, body = function.file, function.body
        inactive = [span for span in file.skipped if body.start < span[0] < body.end]
        named = {word for span in inactive for word in self._reach.written(file, *span)}
        return {each for each in function.parameters if each.name in named or not self._uses.is_fixed(each)}

    def _check(self, function: Function) -> None:
        if not function.editable:
            raise UnsplittableError("a macro writes its body", function)
        if function.member and not function.kernel:
            raise UnsplittableError(f"threads wait for each other in the member function `{function.name}`", function)

    def _check_unnamed(self, function: Function) -> None:
        if waits := self._reach.waits_in(self._reach.unnamed(function)):
            raise UnsplittableError(f"it may reach `{waits[0]}` through a type argument or a pointer", function)

    def result(self) -> Plan:
        splits: dict[Function, Split] = {}
        on_fibers = {}
        for kernel in self._kernels:
            needed: dict[Function, Split] = {}
            try:
                self._collect(kernel, needed, ())
                splits |= needed
            except UnsplittableError as error:
                on_fibers[kernel] = error
        return Plan(self._reach, self._uses, splits, on_fibers)

    def _collect(self, function: Function, needed: dict[Function, Split], callers: tuple[Function, ...]) -> None:
        if function in self.failures:
            raise self.failures[function]
        split = needed[function] = self._splits[function]
        for callee in split.callees - {function, *callers}:
            if callee.file is function.file and callee.start > function.start and not function.name == callee.name:
                raise UnsplittableError(f"`{callee.name}` has a barrier and is defined after its caller", callee)
            self._collect(callee, needed, (*callers, function))
