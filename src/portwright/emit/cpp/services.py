"""Random numbers and clocks."""

from __future__ import annotations

from portwright.emit.cpp import scalarizer, views
from portwright.emit.cpp.context import Context
from portwright.ir.fortran import tree as f

_RANDOM = ("random_number", "random_seed", "random_init", "rand", "ran", "irand", "srand")
_CLOCKS = ("cpu_time", "system_clock", "second", "etime", "time", "mclock", "omp_get_wtime")
NAMES = frozenset((*_RANDOM, *_CLOCKS))


def service(cx: Context, call: f.Intrinsic) -> str:
    """Empty if the lines that it wrote did the work."""
    if call.name == "random_number" and (harvest := call.args[0]) and harvest.rank:
        places = scalarizer.Scalarizer(cx).elements(harvest)
        with scalarizer.loops(cx, places.axes) as at:
            cx.line(f"pw::random_number({cx.expr(places.at(at))});")
        return ""
    args = ("pw::absent" if one is None else views.view(cx, one) if one.rank else cx.expr(one) for one in call.args)
    return f"pw::{'rand' if call.name == 'ran' else call.name}({', '.join(args)})"
