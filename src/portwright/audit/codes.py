"""Each kind of finding: what it means, and the usual way out. docs/codes has a page for each."""

from typing import NamedTuple


class Code(NamedTuple):
    meaning: str
    remedy: str


CODES = {
    "loop-dependence": Code(
        "Iterations that may run at once touch one element, and one of them writes it.",
        "run this loop serially or parallelise another one, or write the results to a second array",
    ),
    "unsafe-simd": Code(
        "A `simd` loop has a dependence that vector code breaks.",
        "remove `simd`, or limit it with a `safelen` no greater than the distance of the dependence",
    ),
    "unsafe-nowait": Code(
        "A `nowait` removes a barrier that later code needs.",
        "remove `nowait`, or add a `barrier` before the later access",
    ),
    "missing-barrier": Code(
        "One thread may touch data while another is still at an earlier step that touches it.",
        "add a `barrier` between the two accesses",
    ),
    "unprotected-access": Code(
        "Threads touch shared data at once, and one of them writes it.",
        "protect both accesses with `atomic` or one `critical` section, or let one thread do it under `single`",
    ),
    "wrong-lock": Code(
        "Two accesses are protected in ways that do not exclude each other.",
        "protect both in the same way; between teams, only `atomic` and reductions work",
    ),
    "task-race": Code(
        "A task and other code touch the same data with nothing to order them.",
        "order them with `depend` clauses, `taskwait` or `taskgroup`",
    ),
    "data-race": Code(
        "The race detector saw two threads touch the same memory with nothing to order them.",
        "give each thread its own copy, or order the accesses with a barrier, `atomic` or `critical`",
    ),
    "missing-private": Code(
        "A temporary is shared, so threads overwrite each other's values.",
        "list it in a `private` clause, or declare it inside the construct",
    ),
    "missing-firstprivate": Code(
        "A private copy is read before it is given a value.",
        "list it in `firstprivate` instead of `private`",
    ),
    "missing-lastprivate": Code(
        "Code after a parallel loop expects the value that the last iteration gave a variable.",
        "list it in a `lastprivate` clause",
    ),
    "missing-shared": Code(
        "A task assigns its own copy of a variable, and later code reads the original.",
        "list it in a `shared` clause on the task, and wait for the task before reading it",
    ),
    "missing-reduction": Code(
        "Threads accumulate into a variable that no `reduction` clause names.",
        "list it in a `reduction` clause, or make the update `atomic`",
    ),
    "wrong-reduction": Code(
        "A `reduction` clause does not match what the loop does with the variable.",
        "name the operator that the loop uses, and do nothing with the variable in the loop but update it",
    ),
    "missing-map": Code(
        "Data that a device uses or makes is never copied between it and the host.",
        "add a `map` clause or a `target update` for it",
    ),
    "wrong-map": Code(
        "A `map` clause copies in the wrong direction, or too little.",
        "map what the device reads with `to`, what the host needs back with `from`, and every element that is used",
    ),
}
