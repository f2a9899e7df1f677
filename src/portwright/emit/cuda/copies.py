"""Variables of which each thread has its own, and the values that a kernel hands back."""

from collections.abc import Sequence

from portwright.analysis.facts import Private, Reduction
from portwright.emit.cuda.arguments import Interface
from portwright.emit.cuda.axes import Axis
from portwright.emit.cuda.site import KernelSite, bracketed
from portwright.emit.cuda.types import Types, innermost, is_complex, is_container
from portwright.emit.cuda.uses import variables_declared
from portwright.emit.offload.kernels import directive_of
from portwright.emit.openmp import headers, updates
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import Kernel
from portwright.plan.directives import reduced_var, stored_type
from portwright.source.files import Span

OPERATIONS = {
    **{"+": "pw_plus", "-": "pw_minus", "*": "pw_times", "min": "pw_minimum", "max": "pw_maximum"},
    **{"&&": "pw_both", "||": "pw_either", "&": "pw_bit_and", "|": "pw_bit_or", "^": "pw_bit_xor"},
}
_IDENTITIES = {"+": "0", "*": "1", "^": "0"}


class Copies:
    """Fills an `Interface`; `grid` names the launch's `pw_grid`. Raises `UnprintableError`.

    `own` are the variables that the kernel declares, and `replaced` the places that name a reduction's element.
    The thread with the last iteration runs `keeping`, and every thread ends with `reducing`.
    `most_blocks` limits the grid, once the host has worked out the work arrays' `sizes`.
    """

    def __init__(self, site: KernelSite, kernel: Kernel, types: Types, interface: Interface, grid: str) -> None:
        self._site, self._kernel, self._types, self._interface, self._grid = site, kernel, types, interface, grid
        self.own = variables_declared(kernel.loop) | {loop.index for loop in kernel.order}
        self.replaced: set[Span] = set()
        self.keeping: list[str] = []
        self.reducing: list[str] = []
        self.sizes: list[str] = []
        self._work_bytes: list[str] = []
        for private in (private for private in kernel.facts.private if private.var not in self.own):
            (self._work if private in kernel.work else self._private)(private)
        for var in kernel.results:
            self.own.add(var)
            interface.prologue.append(f"auto &{var.name} = *{self._cell(var.name, var.type, load=True, store=True)};")
        for reduction in directive_of(kernel).facts.reductions:
            self._reduction(reduction)
        self.most_blocks = "PW_MOST_PARTS" * bool(self.reducing)
        if self._work_bytes:
            self.most_blocks = f"pw_blocks_with_room({' + '.join(self._work_bytes)})"

    def _cell(self, name: str, type_: t.Type, *, load: bool, store: bool) -> str:
        cell = self._site.fresh(name)
        self._interface.before.append(f"pw_scratch<{self._types.declare(type_, '')}> {cell}(1);")
        place = f"pw_device(&{name})" if isinstance(type_, t.Array) else f"&{name}"
        self._interface.before += [f"{cell}.load({place});"] * load
        self._interface.after += [f"{cell}.store({place});"] * store
        self._interface.parameters[self._types.declare(t.Pointer(type_), cell)] = f"{cell}.device()"
        return cell

    def _private(self, private: Private) -> None:
        name, kind = private.var.name, stored_type(private.var)
        if not name.isidentifier() or not getattr(innermost(kind), "plain", True):
            raise UnprintableError(f"a variable `{name}` of which a thread cannot have its own copy")
        if isinstance(kind, t.Pointer) and (private.first or private.last):
            raise UnprintableError(f"a pointer `{name}` whose value enters or leaves the loop")
        self.own.add(private.var)
        single = isinstance(kind, t.Scalar | t.Pointer)
        if single and private.first:
            self._interface.parameters[self._types.declare(kind, name)] = name
        else:
            self._interface.prologue.append(f"{self._types.declare(kind, name)};")
        if not single and (private.first or private.last):  # the parts that the last iteration leaves alone go back too
            source = self._cell(name, kind, load=True, store=False)
            self._interface.prologue.append(f"memcpy(&{name}, {source}, sizeof {name});")
        if private.last:
            cell = self._cell(name, kind, load=False, store=True)
            self.keeping.append(f"*{cell} = {name};" if single else f"memcpy({cell}, &{name}, sizeof {name});")

    def _work(self, private: Private) -> None:
        """Each thread has a slice of one buffer."""
        site, interface, name, kind = self._site, self._interface, private.var.name, stored_type(private.var)
        element = kind.element if isinstance(kind, t.Array) else kind.target if isinstance(kind, t.Pointer) else t.VOID
        if not isinstance(element, t.Scalar) or not name.isidentifier():
            raise UnprintableError(f"a work array `{name}` of other than plain numbers")
        each, length, slices = self._types.name(element), site.fresh(f"{name}_length"), site.fresh(f"{name}_slices")
        vector = is_container(kind)
        count = f"{name}.size()" if vector or private.count is None else f"pw_length({site.show(private.count)})"
        self.own.add(private.var)
        self.sizes.append(f"const size_t {length} = {count};")
        self._work_bytes.append(f"{length} * sizeof({each})")
        interface.before.append(f"const pw_scratch<{each}> {slices}({self._grid}.thread_count() * {length});")
        interface.parameters |= {f"{each} *{slices}": f"{slices}.device()", f"size_t {length}": length}
        own = f"{slices} + pw_thread_in_grid() * {length}"
        interface.prologue.append(
            f"const pw_vector<{each}> {name} = {{{own}, {length}}};" if vector else f"{each} *{name} = {own};"
        )
        start, size = name + ".data()" * vector, f"{length} * sizeof({each})"
        if any(block.root == private.var for block in self._kernel.arrays):
            source = site.fresh(f"{name}_first")
            interface.parameters[f"const void *{source}"] = f"pw_device({start})"
            interface.prologue.append(f"memcpy({start}, {source}, {size});")
        if private.last:
            result = site.fresh(f"{name}_last")
            interface.before.append(f"const pw_scratch<{each}> {result}({length});")
            interface.parameters[f"{each} *{result}"] = f"{result}.device()"
            interface.after.append(f"{result}.store(pw_device({start}));")
            self.keeping.append(f"memcpy({result}, {start}, {size});")

    def _reduction(self, reduction: Reduction) -> None:
        site, interface, store = self._site, self._interface, []
        if reduction.form == "element":
            element = updates.element_for(site, self._kernel.loop, reduction)
            name, store = element.name, [element.store]
            interface.before.append(element.declaration)
            interface.edits += updates.renamed_sites(site, [(reduction, name)])
            self.replaced.update(reduction.sites)
        elif (var := reduced_var(reduction)) and var.name.isidentifier():
            name = var.name
            self.own.add(var)
        else:
            raise UnprintableError("a reduction into a variable that a kernel cannot name")
        kind, parts, op = self._types.name(reduction.element), site.fresh(f"{name}_parts"), OPERATIONS[reduction.op]
        if reduction.op in _IDENTITIES:
            interface.prologue.append(
                f"{kind} {name}({_IDENTITIES[reduction.op]});"
                if is_complex(reduction.element)
                else f"{kind} {name} = {_IDENTITIES[reduction.op]};"
            )
        else:
            interface.parameters[f"{kind} {name}"] = name
        interface.before.append(f"const pw_scratch<{kind}> {parts}({self._grid}.block_count());")
        interface.parameters[f"{kind} *{parts}"] = f"{parts}.device()"
        back = f".as<{reduction.element.spelling}>()" * is_complex(reduction.element)
        interface.after += [f"{name} = {parts}.total({name}, {op}()){back};", *store]
        self.reducing.append(f"pw_block_reduce({parts}, {name}, {op}());")

    def last_index(self, axes: Sequence[Axis]) -> tuple[str, str]:
        """The host's statements that leave the loop's index as the loop would: one for before, and one for after."""
        kept = [one.var for facts in self._kernel.nest for one in facts.private if one.last]
        if len(axes) > 1 and kept:
            raise UnprintableError("a value that is kept from the last iteration of a nest")
        loop = axes[0].loop
        if loop.declares_index or loop.index not in kept:
            return "", ""
        step = self._site.show(loop.step)
        distance = axes[0].trips if step == "1" else f"{bracketed(axes[0].trips)} * {bracketed(step)}"
        return f"{loop.index.name} = {headers.start(self._site, loop)};", f"{loop.index.name} += {distance};"
