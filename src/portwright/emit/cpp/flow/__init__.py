"""Jumps become loops, branches, `break`, `continue` and `return`.

No rewrite adds a flag or copies a statement other than a jump, so what cannot be said without one stays a Goto.
"""

from portwright.emit.cpp.flow import branches, jumps, loops, lowering, paths
from portwright.ir.fortran import tree as f

_ROUNDS_PER_JUMP = 20


def structured(body: f.Body) -> f.Body:
    """The same statements with fewer jumps. The variables that ERR=, END= and EOR= set are declared first."""
    if not paths.references(body):
        return body
    flags, body = lowering.lowered(body)
    # A later rewrite runs only when no earlier one has anything left to do.
    rewrites = (
        jumps.tidied,
        loops.with_loops,
        loops.with_exits,
        branches.with_guards,
        branches.with_branches,
        loops.with_shared_exits,
        branches.with_moved_blocks,
    )
    # Each rewrite keeps the meaning, so it is safe to stop early should they ever undo each other.
    for _ in range(_ROUNDS_PER_JUMP * (1 + paths.references(body).total())):
        changed = next((made for rewrite in rewrites if (made := rewrite(body)) != body), None)
        if changed is None:
            break
        body = changed
    return (*flags, *loops.with_tests(body))
