"""Many shapes of loop and array in a few programs, each run on real ranks against its original."""

import re
from pathlib import Path

import pytest

from portwright.emit.mpi.splits import Style
from support.ranks import build, compile_layer, decompose, run

PROGRAMS = Path(__file__).parent / "programs" / "mpi"


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    return compile_layer(tmp_path_factory.mktemp("layer"))


def marked(sources):
    lines = ((s.name, n, line) for s in sources for n, line in enumerate(s.read_text().splitlines(), 1))
    return {(name, number) for name, number, line in lines if re.search(r"(/\*|//|!) split", line)}


@pytest.mark.parametrize(
    ("names", "style", "replicated"),
    [
        (["shapes.c"], Style(), {"sorted"}),
        (["shapes.c"], Style(threads=True, exact=True), {"sorted"}),
        (["shapes.cpp"], Style(), {"cells"}),
        (["shapes.f90"], Style(), set()),
        (["old.f", "sweep.f"], Style(threads=True), set()),
    ],
)
def test_ranks_agree_with_the_original(tmp_path, layer, names, style, replicated):
    sources, port = [PROGRAMS / name for name in names], tmp_path / "port"
    plan = decompose(sources, port, style)
    split = {(Path(one.statement.span.file).name, one.statement.span.line) for one in plan.splits}
    assert marked(sources) - split == set(), plan.refused
    assert {one.name: one.why_replicated for one in plan.placements if one.why_replicated}.keys() == replicated
    original = build(tmp_path / "original", sources, mpi=False)
    # A small limit on messages takes the path that counts past 2^31 take.
    flags = [layer, "-DPW_MOST_BYTES=48", *["-fopenmp"] * style.threads, *["-fcheck=bounds"] * (".f" in names[0])]
    build(port, [port / name for name in names], *flags, mpi=True)
    for size, ranks in ((3, 5), (13, 3), (11, 2)):
        seen, counts = run(port, ranks, stdin=f"{size}\n", synchronous=ranks == 3)
        assert counts.fault == ""
        assert seen == run(original, stdin=f"{size}\n")[0]
        assert counts.messages > 0
