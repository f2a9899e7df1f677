import subprocess
from pathlib import Path

import pytest

from portwright.run import toolchain
from portwright.runtime import cuda
from portwright.source.cuda import rewrite
from portwright.source.files import Language

PROGRAM = Path(__file__).parent / "cuda"


def write_port(folder, sources):
    """As a port is laid out: rewritten sources, and only the headers that they ask for."""
    texts = {name: rewrite(text) for name, text in sources.items()}
    needed = cuda.headers_for(texts.values())
    for name, data in cuda.carried(needed).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    for name, text in texts.items():
        for header in cuda.TOOLKIT_HEADERS:
            text = text.replace(f"#include <{header}>", "")
        (folder / name).write_text(text)
    return [word for name in needed for word in ("-include", f"{cuda.FOLDER}/{name}")]


@pytest.mark.parametrize(
    ("family", "flags"),
    [("gcc", ["-O2", "-fopenmp"]), ("clang", ["-O0", "-DPW_PORTABLE_FIBERS"])],
    ids=["gcc", "clang"],
)
def test_the_runtime_gives_documented_values(tmp_path, family, flags):
    forced = write_port(tmp_path, {file.name: file.read_text() for file in PROGRAM.iterdir()})
    compiler = toolchain.require(Language.CPP, family)
    subprocess.run([compiler, "-std=c++17", *flags, *forced, "-xc++", "documented.cu"], cwd=tmp_path, check=True)
    ran = subprocess.run(["./a.out", "misuse"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ran.stdout == "0 failures\n"


def test_a_port_carries_only_what_it_uses():
    carried = {path.name for path in cuda.carried(cuda.headers_for(["float4 v; int half; cudaFree(0);"]))}
    assert {"vectors.h", "memory.h", "language.h"} <= carried
    assert not carried & {"scheduler.h", "half.h", "warp.h", "maths.h"}
