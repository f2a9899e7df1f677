"""Names for loops that survive edits elsewhere."""

import hashlib
from collections import Counter
from collections.abc import Sequence


def loop_ids(file: str, function: str, loops: Sequence[Sequence[str]]) -> list[str]:
    """An id for each loop of a function, given each loop's tokens in source order.

    Twins with the same tokens also hash their rank and their number, so adding or removing one makes
    the others' ids stale and cannot move them.
    """
    texts = [" ".join(tokens) for tokens in loops]
    totals = Counter(texts)
    seen: Counter[str] = Counter()
    ids = []
    for text in texts:
        seen[text] += 1
        salted = f"{text}\0{seen[text]}/{totals[text]}".encode("utf-8", "surrogateescape")
        ids.append(f"{file}:{function}:{hashlib.sha256(salted).hexdigest()[:6]}")
    return ids
