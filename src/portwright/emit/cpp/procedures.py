"""Procedures as functions, and internal ones as lambdas."""

from collections.abc import Iterator
from dataclasses import replace

from portwright.emit.cpp import cuda, declarations, flow, loops, scalars, signatures, statements
from portwright.emit.cpp.context import INDENT, Context, is_plain
from portwright.emit.cpp.names import Names
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import count
from portwright.ir.fortran.walk import family, mentioned, var, walk


def _own_name(cx: Context, procedure: f.Procedure) -> str:
    return Names(cx.program, cx.names.namespace).procedure(procedure.key)


def _noexcept(procedure: f.Procedure) -> str:
    """Where an exception would free arrays, g++ keeps each real that outlives a call in memory, also in loops."""
    declared = (one.variable for one in walk(procedure.declarations, procedure.body) if isinstance(one, f.Declare))
    own = (one for one in declared if not one.has("dummy", "pointer", "parameter"))
    return " noexcept" * any(one.has("allocatable") or count(var(one)) is None for one in own)


def _heading(cx: Context, procedure: f.Procedure) -> str:
    if procedure.kind == "program":
        return f"int main(){_noexcept(procedure)}"
    listed = ", ".join(signatures.parameters(cx, procedure))
    place = "PW_HD " * (procedure.key in (cx.facts.on_device or ()))
    return f"{place}{signatures.result(cx, procedure)} {_own_name(cx, procedure)}({listed}){_noexcept(procedure)}"


def prototype(cx: Context, procedure: f.Procedure) -> None:
    inner = replace(cx, names=Names(cx.program, cx.names.namespace))
    with cx.noting(procedure.span):
        heading, symbol = _heading(inner, procedure), procedure.c_name
        label = f' __asm__("{symbol}")' * (symbol not in ("", _own_name(cx, procedure)))
        cx.line(f'extern "C" {heading}{label};' if symbol else f"{heading};")


def define(cx: Context, procedure: f.Procedure) -> None:
    top = len(cx.lines)
    for comment in procedure.comments:
        cx.comment(comment)
    inner = _inside(cx, procedure, Names(cx.program, cx.names.namespace, imports=True))
    opening, closing = "", "}"
    with cx.noting(procedure.span):
        if procedure.kind == "data":
            name = f"{procedure.name.lower() or 'block_data'}_{procedure.span.line}".replace("$", "_")
            opening, closing = f"[[maybe_unused]] static const bool {name} = []", "}();"
        heading = opening
        with cx.noting(procedure.span):  # a gap here must not hide those in the body
            heading = opening or _heading(inner, procedure)
        with inner.block(heading, closing):
            _body(inner, procedure)
            if opening:
                inner.line("return true;")
    cx.lines[top:top], cx.needs.kernels = cx.needs.kernels, []


def _inside(cx: Context, procedure: f.Procedure, names: Names) -> Context:
    things = things_of(procedure)
    own = [one.variable for one in procedure.declarations if isinstance(one, f.Declare) and one.variable in things]
    names.reserve([*procedure.dummies, *own], [one.key for one in procedure.contained])
    ordered = [thing for thing in things if isinstance(thing, f.Variable) and not thing.owner.endswith("#index")]
    names.reserve([one for one in ordered if one.owner not in {inner.key for inner in procedure.contained}], [])
    for key in (thing for thing in things if isinstance(thing, str) and thing in cx.program.procedures):
        if cx.program.procedures[key].kind != "interface" and not cx.program.procedures[key].owner:
            names.procedure(key)
    return replace(cx, names=names, unit=procedure, breakable=[], jump_targets=set(), loop_indexes=set(), replaced={})


def things_of(procedure: f.Procedure) -> dict[object, None]:
    """The variables that it needs and the keys of the procedures that it names, with its internal procedures'."""
    values = {one.variable: one.value for one in procedure.declarations if isinstance(one, f.Declare)}
    waiting: list[object] = [*mentioned(procedure.body, procedure.data), *filter(None, [procedure.result])]
    waiting += [dummy for dummy in procedure.dummies if dummy.has("out")]
    waiting += [node.key for node in walk(procedure.body) if isinstance(node, f.Named)]
    waiting += [thing for inner in procedure.contained for thing in things_of(inner)]
    for stmt in walk(procedure.body):
        waiting += declarations.needs(stmt.variable, stmt.value) if isinstance(stmt, f.Declare) else ()
    found: dict[object, None] = {}
    for thing in waiting:
        if thing not in found:
            found[thing] = None
            if isinstance(thing, f.Variable) and thing in values:
                waiting += declarations.needs(thing, values[thing])
                waiting += [node.key for node in walk(thing.dims, values[thing]) if isinstance(node, f.Named)]
    return found


def _body(cx: Context, procedure: f.Procedure) -> None:
    top, body = len(cx.lines), flow.structured(procedure.body)
    flags = tuple(one for one in body if isinstance(one, f.Declare))
    wanted = {thing for thing in things_of(procedure) if isinstance(thing, f.Variable)}
    shared = {thing for inner in procedure.contained for thing in things_of(inner)}
    own = [one.variable for one in walk(procedure.declarations, body) if isinstance(one, f.Declare)]
    free = {one for one in own if not (one.place or one in shared or one.has("dummy", "result", "save", "target"))}
    cx.loop_indexes = loops.own_indexes(body, free)
    if cx.facts.on_device is not None:
        in_declarations = {thing for one in own for thing in declarations.needs(one)}
        wanted -= (cuda.only_in_kernels(body) & free) - in_declarations - set(mentioned(procedure.data))
    declarations.write(cx, procedure.declarations, wanted - cx.loop_indexes, procedure.span.file)
    declarations.write(cx, flags, None)
    body = tuple(one for one in body if not isinstance(one, f.Declare))
    if procedure.data:
        with cx.block("[[maybe_unused]] static const bool data_given = [&]", "}();"):
            cx.statements(procedure.data)
            cx.line("return true;")
    _internals(cx, procedure)
    code = [place for place, stmt in enumerate(body) if not isinstance(stmt, f.Comment)]
    last = body[code[-1]] if code else None
    ending = statements.returning(cx, None)
    if isinstance(last, f.Return) and ending == "return;":
        body = body[: code[-1]] + body[code[-1] + 1 :]
    cx.statements(body)
    while not cx.lines[-1]:
        cx.lines.pop()
    if not isinstance(last, f.Return | f.Goto) and ending != "return;" and procedure.kind != "program":
        cx.line(ending)
    cx.lines[top:top] = [INDENT * cx.depth + line for line in _usings(cx.names.usings)]


def _usings(qualified: list[str]) -> Iterator[str]:
    for module in dict.fromkeys(name.partition("::")[0] for name in qualified):
        yield f"using {', '.join(name for name in qualified if name.startswith(module + '::'))};"


def _internals(cx: Context, host: f.Procedure) -> None:
    """Callees come first. One that is called before its definition is reached through a pw::Function."""
    waiting = {inner.key: inner for inner in host.contained}
    started: set[str] = set()
    ahead: set[str] = set()

    def write(inner: f.Procedure) -> None:
        started.add(inner.key)
        things = things_of(inner)
        for key in (key for key in list(waiting) if key in things):
            if key in waiting and key not in started:
                write(waiting[key])
            elif key in waiting and key not in ahead:
                ahead.add(key)
                cx.line(f"{signatures.function_type(cx, waiting[key])} {cx.procedure_name(key)};")
        name = cx.procedure_name(inner.key)
        own = cx.fresh(f"{name}_body") if inner.key in ahead else name
        with cx.noting(inner.span):
            _lambda(cx, inner, own, set(things))
        if own != name:
            cx.line(f"{name} = {own};")
        del waiting[inner.key]

    for inner in host.contained:
        if inner.key in waiting:
            write(inner)
    if host.contained:
        cx.line()


def _lambda(cx: Context, procedure: f.Procedure, name: str, things: set[object]) -> None:
    if procedure.kind != "formula":
        for comment in (f.Comment(procedure.span, None), *procedure.comments):
            cx.comment(comment)
    inner = _inside(cx, procedure, cx.names.nested(things))
    listed = ", ".join(signatures.parameters(inner, procedure))
    result = f" -> {signatures.result(inner, procedure)}".removesuffix(" -> void")
    opening = f"auto {name} = [&]({listed}){_noexcept(procedure)}{result}"
    if procedure.kind == "formula" and isinstance(stmt := procedure.body[0], f.Assign):
        inner.names.imports = False
        with inner.captured() as lines:
            text = scalars.bare(inner, stmt.value)
        if not lines and all(is_plain(one) and family(one.type) != "text" for one in procedure.dummies):
            cx.line(f"{opening} {{ return {text}; }};")
            return
        own = filter(None, (*procedure.dummies, procedure.result))
        procedure = replace(procedure, declarations=tuple(f.Declare(procedure.span, one) for one in own))
    with inner.block(opening, "};"):
        _body(inner, procedure)
