"""A Fortran array statement as target regions."""

from collections.abc import Callable, Sequence

from portwright.emit.fortran_line import Line, line_of
from portwright.emit.offload.associations import Associations
from portwright.emit.offload.data import FallbackSite
from portwright.emit.openmp.sweeps import Nest, fresh_indices, spelled_factor, write_original
from portwright.emit.writer import Writer
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import Kernel
from portwright.plan.device.statements import REDUCTIONS, assignment_in, reductions_in
from portwright.plan.sweeps import sections_in

# The start, the update and the operator of each reduction. A comparison passes over NaNs, as the intrinsics do.
_FORMS = {
    "maxval": ("-huge({total})", "if ({term} > {total}) {total} = {term}", "max"),
    "minval": ("huge({total})", "if ({term} < {total}) {total} = {term}", "min"),
}
_SUM = ("0", "{total} = {total} + {term}", "+")


def target_statement(site: FallbackSite, kernel: Kernel, maps: Sequence[str], names: Associations) -> str:
    """Raises `UnprintableError`."""
    writer, line = site.writer(), line_of(site.file, kernel.statement.span)
    if line.labelled or line.text.startswith(("if(", "where(")):
        raise UnprintableError("a label or a condition")

    def directing(nest: Nest, dimension: int, clauses: str) -> str:
        rank = nest.sections[0].rank
        parts = ["target teams distribute parallel do" + f" collapse({rank})" * (rank > 1) + clauses, *maps]
        return " ".join(parts) if dimension == rank - 1 else ""

    def write_nest(nest: Nest, statement: str, clauses: str) -> None:
        loops = site.writer()
        nest.write(loops, statement, directing, clauses)
        with names.around(writer):
            writer.paste(names.renamed(loops.text()))

    write_original(writer, line)
    with writer.nested("block", "end block"):
        if assign := assignment_in(kernel.statement):
            sections = sections_in(assign.target, assign.value)
            nest = Nest(site, sections, fresh_indices(site, sections[0].rank))
            writer.line(f"integer(8) :: {', '.join(nest.indices)}")
            write_nest(nest, line.spelled(changes=nest.elements(line)), "")
        else:
            _write_reductions(site, writer, kernel, line, write_nest)
    return writer.text()


def _write_reductions(
    site: FallbackSite, writer: Writer, kernel: Kernel, line: Line, write_nest: Callable[[Nest, str, str], None]
) -> None:
    calls, spelled = reductions_in(kernel.statement), list(line.calls(*REDUCTIONS))
    if len(calls) != len(spelled) or any("=" in line.text[start:end] for start, end, _ in spelled):
        raise UnprintableError("a reduction that comes from a macro or names its arguments")
    found = [sections_in(*filter(None, call.args)) for call in calls]
    indices = fresh_indices(site, max(sections[0].rank for sections in found))
    totals = [site.fresh(call.name) for call in calls]
    writer.line(f"integer(8) :: {', '.join(indices)}")
    for total, (start, end, _) in zip(totals, spelled, strict=True):
        writer.line(f"real(kind({line.spelled(start, end)})) :: {total}")
    for total, call, sections, (_, _, arguments) in zip(totals, calls, found, spelled, strict=True):
        nest, (initial, update, op) = Nest(site, sections, indices), _FORMS.get(call.name, _SUM)
        term = " * ".join(spelled_factor(line, first, last, nest.elements(line)) for first, last in arguments)
        writer.line(f"{total} = {initial.format(total=total)}")
        write_nest(nest, update.format(total=total, term=term), f" reduction({op}:{total})")
    statement = line.spelled(changes=[(*call[:2], total) for call, total in zip(spelled, totals, strict=True)])
    extremes = [total for total, call in zip(totals, calls, strict=True) if call.name in _FORMS]
    if not extremes:
        return writer.line(statement)
    with writer.nested(f"if ({' .and. '.join(f'abs({total}) < huge({total})' for total in extremes)}) then"):
        writer.line(statement)
    with writer.nested("else", "end if"):
        writer.comment("No finite number was found.")
        return site.write_fallback(writer)
