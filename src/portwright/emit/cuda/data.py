"""Calls that move data."""

from collections.abc import Sequence
from contextlib import ExitStack

from portwright.emit.device.flags import conjunction
from portwright.emit.device.insertions import Insertions
from portwright.emit.device.moves import place_moves
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.plan.device.model import DataPlan, Resident, Section, Update
from portwright.source.files import NOWHERE

Move = tuple[str, Section]
"""A macro that takes a start and a count, and what it moves."""


def address(site: Site, place: t.Expr) -> str:
    return site.show(t.AddressOf(t.VOID, NOWHERE, place))


def _start_and_count(site: Site, section: Section) -> str:
    if section.element or section.first is None or section.count is None:
        return f"{address(site, section.element or section.base)}, 1"
    return f"{address(site, t.Index(t.VOID, NOWHERE, section.base, (section.first,)))}, {site.show(section.count)}"


def _test(site: Site, section: Section) -> str:
    """The macros pass over a count that is not positive by themselves."""
    plain = f"{site.show(section.count)} >= 1" if section.count and not section.rows else ""
    return conjunction(site, [test for test in section.when if site.show(test) != plain])


def write_moves(site: Site, writer: Writer, moves: Sequence[Move], flag: str = "") -> None:
    groups: dict[tuple[str, Section | None], list[Move]] = {}
    for macro, section in moves:
        groups.setdefault((_test(site, section), section if section.rows else None), []).append((macro, section))
    with ExitStack() as guarded:
        if flag and len(groups) > 1:
            guarded.enter_context(writer.nested(f"if ({flag}) {{", "}"))
            flag = ""
        for (own, many), group in groups.items():
            with ExitStack() as stack:
                if test := " && ".join(filter(None, (flag, own))):
                    stack.enter_context(writer.nested(f"if ({test}) {{", "}"))
                if rows := many and many.rows:
                    index, first, last = rows.index.name, site.show(rows.first), site.show(rows.last)
                    header = f"for (long {index} = {first}; {index} <= {last}; {index}++) {{"
                    stack.enter_context(writer.nested(header, "}"))
                for macro, section in group:
                    writer.line(f"{macro}({_start_and_count(site, section)});")
                    if many and macro in ("PW_COPY_IN", "PW_ALLOCATE") and isinstance(many.base.type, t.Pointer):
                        writer.line(f"PW_ATTACH({site.show(many.base)}, {site.show(many.first) if many.first else 0});")


def write_updates(site: Site, writer: Writer, updates: Sequence[Update]) -> None:
    moves = [("PW_TO_HOST" if one.direction == "to-host" else "PW_TO_DEVICE", one.section) for one in updates]
    write_moves(site, writer, moves)


def _write_end(site: Site, writer: Writer, residents: Sequence[Resident], entering: bool, flag: str) -> None:
    if entering:
        moves = [("PW_COPY_IN" if one.copied_in else "PW_ALLOCATE", one.section) for one in residents]
    else:
        moves = [("PW_COPY_OUT" if one.copied_out else "PW_RELEASE", one.section) for one in residents]
    write_moves(site, writer, moves, flag)


def add_moves(plan: DataPlan, insertions: Insertions) -> None:
    place_moves(plan, insertions, _write_end, write_updates)
