"""Input and output statements, STOP and PAUSE, as in `pw::write(6, "(i5)").advance("no") << n;`."""

from portwright.emit.cpp import io_lists
from portwright.emit.cpp.context import Context, UncoveredError
from portwright.emit.cpp.literals import quoted
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import evaluated
from portwright.ir.fortran.walk import declared, family, walk

_STATUS = {"iostat", "iomsg", "err"}
_MODES = {"blank", "decimal", "pad", "delim", "sign", "round"}
_CONNECTION = {"access", "form", "action", "position", "encoding", "convert", "recl"}
_TRANSFER = {"rec", "pos", "advance", "end", "eor", "size", *_MODES}
_SPECIFIERS = {
    "read": _TRANSFER,
    "write": _TRANSFER,
    "open": {"file", "status", *_CONNECTION, *_MODES},
    "close": {"status"},
    "inquire": {
        *["exist", "opened", "named", "name", "number", "nextrec", "pos", "size", "pending", "asynchronous"],
        *["sequential", "direct", "stream", "formatted", "unformatted", "read", "write", "readwrite"],
        *_CONNECTION,
        *_MODES,
    },
}


def statement(cx: Context, stmt: f.Io | f.Stop) -> None:
    if isinstance(stmt, f.Stop):
        given = [cx.expr(one) for one in (stmt.code, stmt.quiet) if one]
        given = ["pw::no_code"] * bool(stmt.quiet and not stmt.code) + given
        cx.line(f"pw::{'error_stop' if stmt.error else 'stop'}({', '.join(given)});")
        return
    if stmt.verb == "pause":
        cx.line(f"pw::pause({', '.join(map(cx.expr, stmt.items))});")
        return
    controls = dict(stmt.controls)
    group = controls.get("nml")
    head = _head(cx, stmt.verb, controls)
    if stmt.verb != "inquire" and str(evaluated(controls.get("asynchronous"))).strip().lower() == "no":
        del controls["asynchronous"]
    if unknown := set(controls) - _STATUS - _SPECIFIERS.get(stmt.verb, set()):
        raise UncoveredError(f"{min(unknown).upper()}= in {stmt.verb.upper()}")
    if stmt.verb == "open" and str(evaluated(controls.get("encoding"))).strip().lower() == "utf-8":
        raise UncoveredError("a file with ENCODING='UTF-8'")
    specifiers = [f".{name}({cx.expr(value)})" for name, value in controls.items() if value]
    items = group.members if isinstance(group, f.Namelist) else stmt.items
    may_go_on = not controls.keys().isdisjoint(("iostat", "err", "end", "eor"))
    io_lists.write(cx, head, specifiers, items, io_lists.Manner(stmt.verb == "read", group is not None, may_go_on))


def _head(cx: Context, verb: str, controls: dict[str, f.Expr | None]) -> str:
    """The call that starts the statement. Takes the specifiers that it uses out of `controls`."""
    for name, function in (("newunit", "open_new"), ("iolength", "inquire_length")):
        if variable := controls.pop(name, None):
            return f"pw::{function}({cx.expr(variable)})"
    if verb == "inquire" and (path := controls.pop("file", None)):
        return f"pw::inquire_file({cx.expr(path)})"
    given = controls.pop("unit", None)
    unit = cx.expr(given) if given else "5" if verb == "read" else "6"
    if verb not in ("read", "write"):
        return f"pw::{verb}({unit})"
    if isinstance(group := controls.pop("nml", None), f.Namelist):
        return f"pw::{verb}_namelist({unit}, {quoted(group.name)})"
    if "fmt" not in controls:
        return f"pw::{verb}_unformatted({unit})"
    form = controls.pop("fmt")
    if verb == "write" and not given:
        return f"pw::print({_format(cx, form) if form else ''})"
    return f"pw::{verb}({unit}, {_format(cx, form) if form else 'pw::list'})"


def _format(cx: Context, form: f.Expr) -> str:
    if isinstance(form, f.Format):
        return quoted(form.text)
    if family(form.type) != "integer" or form.rank or cx.unit is None:
        return cx.expr(form)
    # An integer scalar holds the label of a FORMAT, from ASSIGN.
    stores = (one for one in walk(cx.unit.body) if isinstance(one, f.Assign) and declared(one.target) is declared(form))
    labels = [label for label in dict.fromkeys(evaluated(one.value) for one in stores) if label in cx.unit.formats]
    if not labels:
        raise UncoveredError("a format in an integer that no ASSIGN in this procedure sets")
    *others, last = [f"pw::text({quoted(cx.unit.formats[label])})" for label in labels]
    return (
        "".join(f"{cx.expr(form)} == {label} ? {text} : " for label, text in zip(labels, others, strict=False)) + last
    )
