"""The values that gfortran's -finit flags give to local variables."""

from dataclasses import replace

from portwright.front.fortran.faithful.conversions import convert, zero
from portwright.front.fortran.faithful.table import Site
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import fold
from portwright.ir.fortran.walk import integer, mentioned, root, var, walk

_LEFT_ALONE = ("dummy", "parameter", "pointer", "allocatable", "associate")


def with_presets(site: Site, declarations: f.Body, data: f.Body, *code: f.Body) -> tuple[f.Body, f.Body]:
    """The declarations, and the assignments that must start the scope. `code` is all that may name its variables."""
    if not site.dialect.presets:
        return declarations, ()
    given = {root(stmt.target) for stmt in walk(data) if isinstance(stmt, f.Assign)}
    named = set(mentioned(*code))
    made: list[f.Stmt] = []
    first: list[f.Stmt] = []
    for stmt in declarations:
        if isinstance(stmt, f.Declare) and not stmt.value and _is_preset(stmt.variable) and stmt.variable not in given:
            variable = stmt.variable
            is_used = variable in named or variable.has("result")
            if isinstance(variable.type, f.Record) and "derived" in site.dialect.presets and is_used:
                what = f"the derived type of `{variable.name}` under -finit-derived; leave that flag out"
                site.table.gaps.append(f.Gap(stmt.span, what))
            elif value := _value(site, variable):
                is_sized = not isinstance(variable.type, f.Text) or fold(variable.type.length) is not None
                if variable.has("save") or (is_sized and not variable.rank):
                    made.append(replace(stmt, value=value))
                    continue
                first += [f.Assign(stmt.span, var(variable), value)] * is_used
        made.append(stmt)
    return tuple(made), tuple(first)


def _is_preset(variable: f.Variable) -> bool:
    return not variable.place and not variable.has(*_LEFT_ALONE)


def _value(site: Site, variable: f.Variable) -> f.Expr | None:
    of, presets = variable.type, site.dialect.presets
    if isinstance(of, f.Text) and of.length and "character" in presets:
        letter = f.Constant(f.Text(integer(1)), 0, chr(int(presets["character"])))
        length = of.length if fold(of.length) is not None else f.Intrinsic(f.INTEGER, 0, "len", (var(variable),))
        return f.Intrinsic(f.Text(None), 0, "repeat", (letter, length))
    if not isinstance(of, f.Number) or not (word := presets.get("real" if of.family == "complex" else of.family)):
        return None
    if of.family == "logical":
        return f.Constant(of, 0, word == "true")
    if of.family == "integer":
        half = 2 ** (8 * of.kind - 1)
        number = (int(word) + half) % (2 * half) - half
        return convert(integer(number), of)
    if word == "zero":
        return zero(of)
    real = f.Number("real", of.kind)
    part: f.Expr = f.Intrinsic(real, 0, "infinity" if word.endswith("inf") else "not_a_number", ())
    part = f.Unary(real, 0, "-", part) if word.startswith("-") else part
    return part if of == real else f.Intrinsic(of, 0, "cmplx", (part, part), elemental=True)
