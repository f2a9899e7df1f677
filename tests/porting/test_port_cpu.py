"""`port --to cpu` from end to end."""

import json
import subprocess

import pytest

import portwright
from portwright.porting.cuda import drafts
from portwright.source.errors import InputError
from support.folders import write_files

pytestmark = pytest.mark.slow

KERNELS = """\
__global__ void total(const float *x, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(sum, x[i]);
}
__global__ void fill(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1.0f / (threadIdx.x + 3); }
__global__ void unused(float *x) { x[threadIdx.x] = __popc(__match_any_sync(~0u, 1)); }
"""
MAIN = """\
// Prints nothing but a time.
#include <stdio.h>
#include <time.h>
#include <cuda.h>
#include "lib/kernels.cu"
#ifdef _OPENMP
#error the original never takes this branch
#endif
int main() {
  float *x, *sum, result;
  cudaMalloc(&x, 4096 * sizeof *x);
  cudaMalloc(&sum, sizeof *sum);
  cudaMemset(sum, 0, sizeof *sum);
  clock_t start = clock();
  fill<<<32, 128>>>(x);
  total<<<32, 128>>>(x, sum, 4000);
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  printf("%g GB/s\\n", 1.0 / (clock() - start));
}
"""


def write(folder, main=MAIN, kernels=KERNELS):
    (folder / "lib").mkdir(parents=True)
    (folder / "main.cu").write_text(main)
    (folder / "lib/kernels.cu").write_text(kernels)
    return folder / "main.cu"


def checks(report):
    return {check.name: check for check in report.checks}


def sabotage(monkeypatch, old, new):
    """Makes the splitting go wrong."""
    honest = drafts.split_files

    def wrong(plan):
        done = honest(plan)
        if any(function.name == "fill" for function in plan.splits):
            done.texts.update({path: text.replace(old, new) for path, text in done.texts.items()})
        return done

    monkeypatch.setattr(drafts, "split_files", wrong)


def test_the_folder_builds_with_the_plain_compiler_and_the_report_says_what_ran(tmp_path):
    out = tmp_path / "out"
    report = portwright.port(write(tmp_path / "app"), to="cpu", output=out)
    assert (report.status, json.loads((out / "portwright-report.json").read_text())["ran_on"]) == (
        "verified",
        "emulator",
    )
    assert [(k.name, k.file, k.line, k.form, k.ran) for k in report.kernels] == [
        ("total", "lib/kernels.cu", 1, "loops", True),
        ("fill", "lib/kernels.cu", 5, "loops", True),
        ("unused", "lib/kernels.cu", 6, "fibers", False),
    ]
    assert "`unused`" in checks(report)["coverage"].detail
    assert "Never launched, and so not verified: `unused`." in report.summary
    assert {check.name: check.status for check in report.checks if check.status != "passed"} == {"coverage": "not-run"}
    assert [path.name for path in out.rglob("*.cpp")] == ["main.cpp"] and not list(out.rglob("*.cu"))
    assert b"GB/s" in subprocess.run("g++ -std=c++17 *.cpp && ./a.out", shell=True, cwd=out, capture_output=True).stdout


def test_a_launch_does_not_vouch_for_another_kernel_of_that_name(tmp_path):
    overloaded = KERNELS.replace("unused(float *x)", "fill(int *x)")
    report = portwright.port(write(tmp_path, kernels=overloaded), to="cpu")
    assert [(kernel.name, kernel.ran) for kernel in report.kernels] == [("total", True), ("fill", None), ("fill", None)]
    assert (report.status, checks(report)["coverage"].status) == ("verified", "not-run")
    assert "Perhaps never launched" in report.summary


def test_coverage_passes_when_every_kernel_ran(tmp_path):
    report = portwright.port(write(tmp_path, kernels=KERNELS.partition("__global__ void unused")[0]), to="cpu")
    assert {check.status for check in report.checks} == {"passed"} and "launched" not in report.summary


def test_the_diff_and_in_place_give_the_same_files(tmp_path, monkeypatch):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    write(tmp_path / "patched")
    monkeypatch.chdir(write(tmp_path / "app").parent)
    report = portwright.port("main.cu", to="cpu", in_place=True)
    subprocess.run(["git", "apply"], input=report.diff.encode(), cwd=tmp_path / "patched", check=True)
    assert contents(tmp_path / "patched") == contents(tmp_path / "app")
    assert (tmp_path / "app/main.cpp").exists() and not (tmp_path / "app/main.cu").exists()


def test_a_wrong_split_is_caught_in_device_memory_and_withdrawn(tmp_path, monkeypatch):
    sabotage(monkeypatch, "threadIdx.x + 3", "threadIdx.x + 4")
    report = portwright.port(write(tmp_path), to="cpu")
    assert report.status == "verified" and {kernel.form for kernel in report.kernels} == {"fibers"}
    assert "copy 1 to the host" in report.withdrawn[0] and "threadIdx.x + 4" not in report.diff


def test_a_split_that_does_not_compile_costs_only_its_kernel(tmp_path, monkeypatch):
    sabotage(monkeypatch, "threadIdx.x + 3", "undeclared")
    report = portwright.port(write(tmp_path), to="cpu")
    assert report.status == "verified" and [kernel.form for kernel in report.kernels] == ["loops", "fibers", "fibers"]


def test_a_fault_is_reported_as_the_originals(tmp_path):
    report = portwright.port(write(tmp_path, kernels=KERNELS.replace("atomicAdd(sum, x[i])", "*sum += x[i]")), to="cpu")
    assert checks(report)["original"].status == "failed" and report.status != "differs"
    assert any("of the original, at lib/kernels.cu:3" in note for note in report.notes)


def test_a_race_after_a_shuffle_is_not_called_verified(tmp_path):
    (tmp_path / "t.cu").write_text("""
        #include <cstdio>
        __global__ void last(int *out) { *out = __shfl_down_sync(~0u, (int)threadIdx.x, 1); }
        int main() {
          int *out, seen;
          cudaMalloc(&out, sizeof seen);
          last<<<1, 32>>>(out);
          cudaMemcpy(&seen, out, sizeof seen, cudaMemcpyDeviceToHost);
          printf("%d\\n", seen);
        }""")
    report = portwright.port(tmp_path / "t.cu", to="cpu")
    assert report.status == "inconclusive" and "order of its threads" in report.summary


def test_a_race_that_decides_the_result_is_not_called_verified(tmp_path):
    report = portwright.port(write(tmp_path, kernels=KERNELS.replace("atomicAdd(sum, x[i])", "*sum = x[i]")), to="cpu")
    assert report.status == "inconclusive" and "order of its threads" in report.summary


def test_kernels_without_a_program_are_not_called_verified(tmp_path):
    (tmp_path / "k.cu").write_text(KERNELS)
    report = portwright.port(tmp_path / "k.cu", to="cpu", output=tmp_path / "out")
    assert report.status == "inconclusive" and "no `main`" in report.summary and len(report.kernels) == 3
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["portwright-report.json"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.c", "int main(void) {}", "none of these files is CUDA"),
        ("a.cu", '__global__ void k() {\n  asm("exit;");\n}\nint main() { k<<<1, 1>>>(); }', "a.cu:2: inline PTX"),
    ],
)
def test_refusals(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        portwright.port(tmp_path / name, to="cpu")


def test_an_original_that_fails_its_own_check_on_the_emulator_is_not_ported(tmp_path):
    report = portwright.port(write(tmp_path, main=MAIN.replace("  printf(", '  puts("FAIL");\n  printf(')), to="cpu")
    assert (report.status, "prints FAIL" in report.summary) == ("inconclusive", True)


def test_a_project_with_its_own_build_needs_no_other_command(tmp_path):
    write(tmp_path / "in/src")
    build = "nvcc -DN=2 -c src/main.cu && mkdir bin && gcc main.o -o bin/app -L/usr/local/cuda/lib64 -lcuda -lcudart"
    report = portwright.port(tmp_path / "in", to="cpu", build=build, run="cd bin && ./app", output=tmp_path / "out")
    assert report.status == "verified"
    lists = (tmp_path / "out/CMakeLists.txt").read_text()
    assert "add_executable(app src/main.cpp)" in lists and "-lcuda" not in lists
    assert 'src/main.cpp PROPERTIES COMPILE_OPTIONS "-DN=2"' in lists


ORDERED = """\
#include <cstdio>
#include "count.h"
#define PRAGMA(text) _Pragma(#text)
int branch();
__global__ void twice(int *x) { x[threadIdx.x] *= 2; }
int main() {
  int *x, calls = 0;
  cudaMallocManaged(&x, 32 * sizeof *x);
#pragma omp parallel \\
    num_threads(3) /* continued
    and commented */
  __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
  _Pragma("omp parallel num_threads(3)") __atomic_fetch_add(&calls, 10, __ATOMIC_RELAXED);
  PRAGMA(omp parallel num_threads(3)) __atomic_fetch_add(&calls, 100, __ATOMIC_RELAXED);
  x[0] = calls + 1000 * count();
  twice<<<1, 32>>>(x);
  cudaDeviceSynchronize();
  printf("%d %d %s\\n", x[0], branch(), "#pragma omp");
}
"""
COUNT = """\
inline int count() {
  int n = 0;
  #pragma omp parallel num_threads(3) reduction(+ : n)  // why not
  n++;
  return n;
}
"""
BRANCH = "int branch() {\n#ifdef _OPENMP\n  return 1;\n#else\n  return 0;\n#endif\n}\n"


@pytest.mark.parametrize(("flags", "printed"), [([], b"2222 0"), (["-fopenmp"], b"6666 1")])
def test_openmp_is_awake_in_the_port_only_if_it_was_in_the_original(tmp_path, flags, printed):
    files = {"app/main.cu": ORDERED, "app/branch.cpp": BRANCH, "elsewhere/count.h": COUNT}
    write_files(tmp_path, files)
    out, include = tmp_path / "out", f"-I{tmp_path / 'elsewhere'}"
    report = portwright.port(tmp_path / "app", to="cpu", output=out, flags=[include, *flags])
    assert report.status == "verified"
    notes = " ".join(report.notes)
    assert ("main.cu:9" in notes, "count.h:3" in notes, "not defined in branch.cpp" in notes) == (not flags,) * 3
    build = f"g++ -std=c++17 -fopenmp -I. {include} *.cpp && ./a.out"
    assert subprocess.run(build, shell=True, cwd=out, capture_output=True).stdout == printed + b" #pragma omp\n"


def test_complex_products_that_gcc_would_fuse_still_become_loops(tmp_path):
    (tmp_path / "t.cu").write_text("""
        #include <cstdio>
        __global__ void turn(double2 *z, const double2 *by) {
          double2 a = z[threadIdx.x], b = by[threadIdx.x];
          z[threadIdx.x] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
        }
        int main() {
          double2 *z;
          cudaMallocManaged(&z, 128 * sizeof *z);
          for (int i = 0; i < 128; i++) z[i] = {1.0 / (i + 3), 1.0 / (i + 7)};
          turn<<<1, 64>>>(z, z + 64);
          cudaDeviceSynchronize();
          for (int i = 0; i < 64; i++) printf("%a %a\\n", z[i].x, z[i].y);
        }""")
    report = portwright.port(tmp_path / "t.cu", to="cpu", output=tmp_path / "out", exact=True)
    assert (report.status, report.withdrawn, report.kernels[0].form) == ("verified", [], "loops")
    command = f"g++ {' '.join(report.build_flags)} t.cpp && ./a.out"
    printed = subprocess.run(command, shell=True, cwd=tmp_path / "out", capture_output=True, text=True).stdout
    z = [(1 / (i + 3), 1 / (i + 7)) for i in range(128)]
    products = [part for (a, b), (c, d) in zip(z, z[64:], strict=False) for part in (a * c - b * d, a * d + b * c)]
    assert list(map(float.fromhex, printed.split())) == products
