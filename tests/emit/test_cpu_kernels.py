"""Kernels with known results, split and built with the plain compiler."""

import re
import subprocess
from pathlib import Path

import pytest

from portwright.porting.cuda.drafts import Drafter
from portwright.porting.cuda.judging import PORT_FLAGS
from portwright.run.project import open_project
from portwright.source.options import Options
from support.folders import write_files

PROGRAMS = Path(__file__).parent / "cuda"


def split(source, folder, *others):
    drafter = Drafter(open_project([source, *others], Options(), folder / "scratch"))
    drafter.read()
    draft = drafter.split()
    for name, data in draft.translation.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return draft


def run(source, *flags):
    subprocess.run(["g++", "-std=c++17", *flags, source.name], cwd=source.parent, check=True)
    env = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    return subprocess.run(["./a.out"], cwd=source.parent, env=env, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    return split(PROGRAMS / "split.cu", folder), folder / "split.cpp"


def kernel(ported, name):
    return re.search(rf"void {name}\(.*?\n}}\n", ported[1].read_text(), re.DOTALL)[0]


def test_every_kernel_is_split(ported):
    assert {function.name: error.reason for function, error in ported[0].plan.on_fibers.items()} == {}


@pytest.mark.parametrize("flags", [(), ("-O3", "-march=native", *PORT_FLAGS)], ids=["plain", "fast"])
def test_split_kernels_give_the_right_values(ported, flags):
    assert run(ported[1], *flags) == "0 failures\n"


def test_names_macros_and_comments_stay(ported):
    for text in ("// Halve the threads that work.", "// pairs", "template <class T>", "AT(y, x) =", "int[TILE / 32]"):
        assert text in ported[1].read_text()


def test_only_what_differs_between_threads_and_is_dear_becomes_an_array(ported):
    assert re.findall(r"PerThread<.*> (\w+)", kernel(ported, "tree")) == ["mine_of"]
    assert "for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {" in kernel(ported, "tree")
    assert "for (int k = 0; k < 3; k++) {" in kernel(ported, "reused_counter")


def test_threads_run_side_by_side_only_where_they_share_nothing(ported):
    assert "pw::simd" in kernel(ported, "guarded")
    assert "pw::simd" not in kernel(ported, "own_array")
    assert "pw::across" in kernel(ported, "plane")


def test_only_atomics_on_shared_memory_are_relaxed(ported):
    assert re.findall(r"[\w:]*atomicAdd", kernel(ported, "histogram")) == ["pw::in_block::atomicAdd", "atomicAdd"]


def test_a_split_kernel_refuses_another_branch_of_its_conditionals(ported):
    built = subprocess.run(["g++", "-std=c++17", "-E", "-DDOUBLED", ported[1]], capture_output=True, text=True)
    assert built.returncode and "port it again" in built.stderr


def test_gcc_vectorizes_guarded_and_strided_loops_with_unsigned_indices(tmp_path):
    kernels = {
        "int": "int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y; if (i < n) y[n * j + i] = x[i] * x[i];",
        "unsigned": "unsigned i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return; y[i] = x[i] * x[i];",
        "stride": "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) "
        "y[i] = x[i] * x[i];",
    }
    text = "".join(
        f'extern "C" __global__ void k_{n}(float *x, float *y, int n) {{ {b} }}\n' for n, b in kernels.items()
    )
    (tmp_path / "k.cu").write_text(text)
    split(tmp_path / "k.cu", tmp_path)
    command = ["g++", "-std=c++17", "-O3", *PORT_FLAGS, "-S", "-fdump-tree-optimized=dump", "k.cpp"]
    subprocess.run(command, cwd=tmp_path, check=True)
    functions = {part.split()[0]: part for part in (tmp_path / "dump").read_text().split(";; Function ")[1:]}
    for name in kernels:
        assert re.search(r"MEM <vector\(\d+\) float> \[.*\] = ", functions[f"k_{name}"]), name


def test_kernels_that_cannot_be_split_run_on_fibers_and_say_why(tmp_path):
    draft = split(PROGRAMS / "fibers.cu", tmp_path)
    reasons = {function.name: error.reason for function, error in draft.plan.on_fibers.items()}
    expected = {
        "in_macro": "EXCHANGE",
        "in_switch": "switch",
        "short_circuit": "&&",
        "both_sides": "both sides",
        "matches": "__match_any_sync",
        "written_by_macro": "macro",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items()), reasons
    assert run(tmp_path / "fibers.cpp") == "0 failures\n"


def test_a_file_with_a_mark_crlf_and_latin_1_gives_the_clean_result(ported, tmp_path):
    for name in ("split.cu", "check.h"):
        text = (PROGRAMS / name).read_bytes().replace(b"// pairs", b"// pairs \xe9")
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    (tmp_path / "out").mkdir()
    split(tmp_path / "split.cu", tmp_path / "out")
    clean = ported[1].read_bytes().replace(b"// pairs", b"// pairs \xe9")
    assert (tmp_path / "out/split.cpp").read_bytes() == b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")


def test_what_only_looks_common_to_a_block_is_not_treated_so(tmp_path):
    draft = split(PROGRAMS / "disguised.cu", tmp_path)
    assert [function.name for function in draft.plan.on_fibers] == ["parted_by_argument"]
    assert "pw::in_block" not in (tmp_path / "disguised.cpp").read_text()
    assert run(tmp_path / "disguised.cpp", "-DMOVES") == "0 failures\n"


KEPT = """\
#include <cstdio>
#define ITEMS 1, 2
struct Tidy { int n; __device__ ~Tidy() { n = 0; } };
__global__ void unsized(int *out) {
  const int order[] = {2, 0, 1};
  int rows[][2] = {{1, 2}, {3, int(threadIdx.x)}};
  char word[] = "ab", padded[8] = "c";
  word[0] += threadIdx.x, padded[1] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = order[threadIdx.x % 3] + rows[1][1] + sizeof rows + sizeof word + word[0] + padded[1] + padded[7];
}
__global__ void listed(int *out) { int a[] = {ITEMS}; a[0] = threadIdx.x; __syncthreads(); out[a[0]] = sizeof a; }
__global__ void tidy(int *out) { Tidy t; t.n = threadIdx.x; __syncthreads(); out[t.n] = 1; }
int main() {
  int *out;
  cudaMallocManaged(&out, 4 * sizeof *out);
  unsized<<<1, 4>>>(out);
  cudaDeviceSynchronize();
  printf("%d %d\\n", out[0], out[2]);
}
"""


def test_a_variable_that_crosses_a_barrier_gets_a_whole_type_or_is_declined(tmp_path):
    draft = split(write_files(tmp_path, {"kept.cu": KEPT}) / "kept.cu", tmp_path)
    assert [function.name for function in draft.plan.on_fibers] == ["listed", "tidy"]
    assert run(tmp_path / "kept.cpp") == "118 123\n"


TWO_WAYS = """\
#ifdef DEVICE
__device__ inline int first(int *cell) {
#ifdef DEVICE
  if (threadIdx.x == 0) *cell = 5;
  __syncthreads();
#endif
  return *cell;
}
#endif
static __global__ void varied(int *out) {
  __syncthreads();
#ifdef DEVICE
  out[threadIdx.x] += 1;
#else
  out[threadIdx.x] += 10;
#endif
}
"""
WITH = """\
#define DEVICE
#include <cstdio>
#include "ways.h"
void other(int *out);
__global__ void start(int *out) { __shared__ int cell; int value = first(&cell); out[threadIdx.x] = value; }
int main() {
  int *out;
  cudaMallocManaged(&out, 4 * sizeof *out);
  start<<<1, 4>>>(out);
  varied<<<1, 4>>>(out);
  other(out);
  cudaDeviceSynchronize();
  printf("%d\\n", out[3]);
}
"""


def test_a_header_that_two_sources_read_in_different_ways(tmp_path):
    without = '#include "ways.h"\nvoid other(int *out) { varied<<<1, 4>>>(out); }\n'
    source = write_files(tmp_path / "in", {"ways.h": TWO_WAYS, "with.cu": WITH, "without.cu": without})
    draft = split(source / "with.cu", tmp_path, source / "without.cu")
    assert {function.name for function in draft.lines} == {"first", "start"}
    assert ["different branches" in error.reason for error in draft.plan.on_fibers.values()] == [True]
    assert run(tmp_path / "with.cpp", "without.cpp") == "16\n"
