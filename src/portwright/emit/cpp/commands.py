"""Intrinsics that deal with the command line, the environment, the date and the shell."""

from portwright.emit.cpp.context import Code, Context
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import declared

_OTHER_NAMES = {
    "iargc": "command_argument_count",
    "getarg": "get_command_argument",
    "getenv": "get_environment_variable",
    "exit": "exit_with",
    "abort": "abort_program",
}
_SAME_NAMES = (
    "command_argument_count get_command get_command_argument get_environment_variable date_and_time idate itime fdate "
    "system execute_command_line sleep flush"
)
INTRINSICS = frozenset({*_OTHER_NAMES, *_SAME_NAMES.split()})
# The logical arguments that are true when left out, by their place.
_SWITCHES = {"execute_command_line": 1, "get_environment_variable": 4}


def intrinsic(cx: Context, call: f.Intrinsic) -> Code:
    arguments = []
    for place, value in enumerate(call.args):
        variable = declared(value)
        is_switch = _SWITCHES.get(call.name) == place
        if value is None:
            arguments.append("true" if is_switch else "pw::absent")
        elif variable and variable.has("optional") and not variable.rank and place > 0:
            name = cx.name(variable)
            arguments.append(f"!{name}.present() || {cx.expr(value)}" if is_switch else name)
        else:
            arguments.append(cx.expr(value))
    return Code(f"pw::{_OTHER_NAMES.get(call.name, call.name)}({', '.join(arguments)})")
