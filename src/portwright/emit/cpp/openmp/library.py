"""The routines of omp_lib, and the test that stands for `!$`."""

from portwright.emit.cpp.context import Code, Context
from portwright.ir.fortran import tree as f

_QUERIES = "thread_num num_threads max_threads num_procs thread_limit level dynamic nested max_active_levels wtick"
INTRINSICS = frozenset(
    {"openmp", "omp_in_parallel"}
    | {f"omp_get_{what}" for what in _QUERIES.split()}
    | {f"omp_set_{what}" for what in ("num_threads", "dynamic", "nested", "max_active_levels")}
    | {f"omp_{verb}_lock" for verb in ("init", "destroy", "set", "unset", "test")}
)


def intrinsic(cx: Context, call: f.Intrinsic) -> Code:
    if call.name == "openmp":
        return Code("pw::openmp")
    return Code(f"pw::{call.name}({', '.join(cx.expr(one) for one in call.args if one)})")
