"""Directives that move data."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from portwright.analysis.spelling import display_name
from portwright.emit.device.flags import conjunction
from portwright.emit.device.insertions import region_of
from portwright.emit.device.moves import write_copies
from portwright.emit.offload.associations import is_unmappable, mover_call
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.plan.device.model import Block, Kernel, Resident, Section, Update
from portwright.plan.device.statements import assignment_in
from portwright.source.files import NOWHERE

Move = tuple[str, Section]
"""A clause's opening, such as `map(to: `, and what it moves."""


def is_vector(expr: t.Expr) -> bool:
    return isinstance(expr.type, t.Array) and expr.type.shape == "vector"


def _fortran_item(site: Site, section: Section) -> str:
    if isinstance(element := section.element, t.Index):
        # gfortran 12 moves 8 bytes for an element of a dummy array, whatever its size. A section is right.
        at, *others = element.subscripts
        return site.show(replace(element, subscripts=(t.Range(at.type, NOWHERE, at, at, None), *others)))
    if section.element:
        return site.show(section.element)
    if section.first is None or section.last is None or not isinstance(array := section.base.type, t.Array):
        return site.show(section.base)
    base, first, last = map(site.show, (section.base, section.first, section.last))
    return f"{base}({':, ' * (len(array.dims) - 1)}{first}:{last})"


def _c_item(site: Site, section: Section, declarations: list[str], indirect: bool) -> str:
    """Compilers differ on what a section may be based on, and on whether a member brings its structure along.
    A plain pointer means the same to all. An `indirect` variable is never named in the directive: clang refuses
    to update a device global that only one file can name."""
    base, name = section.base, site.show(section.base)
    plain = isinstance(base, t.Ref) and not is_vector(base) and not getattr(base.type, "reference", False)
    plain &= not indirect
    if section.first is None or section.count is None:
        if not indirect:
            return name
        declarations.append(f"__typeof__(&{name}) {(pointer := site.fresh(name))} = &{name};")
        return f"{pointer}[0:1]"
    if section.element and plain:
        row, subscripts = section.element, list[str]()
        while isinstance(row, t.Index):
            subscripts.insert(0, f"[{site.show(row.subscripts[0])}{':1' * (not subscripts)}]")
            row = row.base
        if isinstance(row, t.Ref):
            return name + "".join(subscripts)
    if isinstance(base.type, t.Pointer) and base.type.reference:
        return name.removeprefix("&")
    if not (plain or (section.rows and not is_vector(base))):
        pointer, name = name + ".data()" * is_vector(base), site.fresh(display_name(section.block))
        declarations.append(f"{'auto *' if site.language == 'c++' else f'__typeof__(&*{pointer}) '}{name} = {pointer};")
    return f"{name}[{site.show(section.first)}:{site.show(section.count)}]"


def write_moves(
    site: Site, writer: Writer, construct: str, moves: Sequence[Move], flag: str = "", indirect: Collection[t.Var] = ()
) -> None:
    """One directive for the moves that hold under the same conditions, and a loop for each set of rows."""
    groups: dict[tuple[str, Section | None, int], list[Move]] = {}
    seen: Counter[Block] = Counter()
    for opening, section in moves:
        test = (" .and. " if site.fortran else " && ").join(filter(None, (flag, conjunction(site, section.when))))
        if site.fortran and is_unmappable(section.block.root):
            call = mover_call(site, construct, opening, section, _fortran_item(site, section))
            writer.line(f"if ({test}) " * bool(test) + call)
            continue
        seen[section.block] += 1  # a directive may name an array only once
        groups.setdefault((test, section if section.rows else None, seen[section.block]), []).append((opening, section))
    for (test, many, _), group in groups.items():
        declarations: list[str] = []
        clauses: dict[str, dict[str, None]] = {}
        for opening, section in group:
            item = (
                _fortran_item(site, section)
                if site.fortran
                else _c_item(site, section, declarations, section.block.root in indirect)
            )
            clauses.setdefault(opening, {})[item] = None
        parts = [f"{opening}{', '.join(items)})" for opening, items in clauses.items()]
        with ExitStack() as stack:
            if rows := many and many.rows:
                index, first, last = rows.index.name, site.show(rows.first), site.show(rows.last)
                header = f"for (long {index} = {first}; {index} <= {last}; {index}++) {{"
                stack.enter_context(writer.nested(f"if ({test}) {header}" if test else header, "}"))
            elif declarations:
                stack.enter_context(writer.nested(f"if ({test}) {{" if test else "{", "}"))
            elif test:
                parts.append(f"if({test})")
            for declaration in declarations:
                writer.line(declaration)
            writer.directive(" ".join(["target", construct, *parts]))


def write_end(
    site: Site, writer: Writer, residents: Sequence[Resident], entering: bool, flag: str, linked: Collection[t.Var]
) -> None:
    if entering:
        moves = [(f"map({'to' if one.copied_in else 'alloc'}: ", one.section) for one in residents]
    else:
        moves = [(f"map({'from' if one.copied_out else 'release'}: ", one.section) for one in residents]
    write_moves(site, writer, "enter data" if entering else "exit data", moves, flag, indirect=linked)


def write_updates(site: Site, writer: Writer, updates: Sequence[Update], linked: Collection[t.Var] = ()) -> None:
    moves = [("from(" if update.direction == "to-host" else "to(", update.section) for update in updates]
    write_moves(site, writer, "update", moves, indirect=linked)


class FallbackSite(Site):
    """Its serial branch gets current data, and hands back what it wrote."""

    def __init__(
        self, program: t.Program, kernel: Kernel, copies: Sequence[Update], linked: Collection[t.Var] = ()
    ) -> None:
        super().__init__(program, region_of(kernel))
        self._copies, self._write_updates = copies, partial(write_updates, linked=linked)
        reallocated = kernel.written if isinstance(kernel.array_statement, t.Block) else ()
        target = assign.target if (assign := assignment_in(kernel.statement)) else None
        self._reallocated = [Section(block, target, entire=True) for block in reallocated if target]

    def write_fallback(self, writer: Writer) -> None:
        """An array that the statement may allocate anew leaves the device meanwhile."""
        moved = self._reallocated
        copies = [copy for copy in self._copies if all(copy.section.block != one.block for one in moved)]
        to_host, to_device = ([copy for copy in copies if copy.direction == way] for way in ("to-host", "to-device"))
        write_copies(self, writer, to_host, self._write_updates)
        write_moves(self, writer, "update", [("from(", section) for section in moved])
        write_moves(self, writer, "exit data", [("map(delete: ", section) for section in moved])
        super().write_fallback(writer)
        write_moves(self, writer, "enter data", [("map(to: ", section) for section in moved])
        write_copies(self, writer, to_device, self._write_updates)
