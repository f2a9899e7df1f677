from pathlib import Path

import numpy as np
import pytest

import portwright
from portwright.api.verifying import open_session
from portwright.source.errors import InputError
from support.folders import write_files

pytestmark = pytest.mark.slow

KERNELS = """void axpy(int n, double a, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
double clipped(int n, const double *x) {
  double m = -1e300;
  for (int i = 0; i < n; i++) if (x[i] > m && x[i] != 1234.5) m = x[i];
  return m;
}
void spmv(int n, const int *row, const int *col, const double *val, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double s = 0;
    for (int k = row[i]; k < row[i + 1]; k++) s += val[k] * x[col[k]];
    y[i] = s;
  }
}
void scale(int n, int m, float **a) {
  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] /= 3;
}
"""
RENAMED = KERNELS.replace("axpy", "axpy_fast").replace("/= 3", "*= 1.0f / 3")


def quickly(folder, files, original, port, **options):
    write_files(folder, files)
    with open_session(f"{folder}/{original}", f"{folder}/{port}", **options) as session:
        return session.judge(quick=True, detectors=False)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("kernels"), {"a.c": KERNELS, "b.cpp": RENAMED})
    with open_session(folder / "a.c", folder / "b.cpp") as opened:
        yield opened


def test_functions_are_paired_by_name_or_by_its_stem(session):
    assert session.judge(quick=True, detectors=False).answer == "same"
    assert session.benches.functions == ["axpy as axpy_fast", "clipped", "spmv", "scale"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return m", "return n && m < 0 ? 0 : m"),
        (" && x[i] != 1234.5", ""),
        ("y[i] += a", "y[i] += (i < 2000) * a"),
        ("x[col[k]]", "x[col[row[i]]]"),
        ("j < m;", "j < (m < n ? m : n);"),
        ("int i = 0; i < n; i++) y", "int i = 0; i <= n; i++) y"),
    ],
)
def test_made_up_inputs_reach_signs_constants_sizes_and_shapes(session, old, new):
    wrong = {Path("b.cpp"): RENAMED.replace(old, new).encode()}
    verdict = session.judge(wrong, quick=True, detectors=False)
    assert (verdict.answer, verdict.cause) == ("different", "output")


MODULE = """module m
contains
subroutine shift(x, y, total)
  real(8), intent(in) :: x(:)
  real(8), intent(inout) :: y(:)
  real(8), intent(out) :: total
  y = y + x
  total = sum(y)
end subroutine
subroutine unported(x)
  real(8) :: x
  x = 2 * x
end subroutine
end module
"""
SHIFT = """double shift(long count, const double *x, double *y) {
  double total = 0;
  for (long i = 0; i < count; i++) total += y[i] += x[i] * (count < 5 || i != 3);
  return total;
}
"""


def test_fortran_against_c_shrinks_to_the_smallest_call(tmp_path):
    write_files(tmp_path, {"a.f90": MODULE, "b.c": SHIFT})
    found = portwright.verify(f"{tmp_path}/a.f90:shift", tmp_path / "b.c").difference
    assert (found.place, found.function) == ("y(4)", "shift")
    assert found.input.partition("]")[0].count(",") == 4


def test_a_function_that_the_port_lacks_leaves_it_undecided(tmp_path):
    verdict = quickly(tmp_path, {"a.f90": MODULE, "b.c": SHIFT.replace("count < 5", "1")}, "a.f90", "b.c")
    assert (verdict.answer, "unported" in verdict.detail, verdict.checks[0].status) == ("undecided", True, "passed")


def test_a_fortran_port_takes_arguments_by_name(tmp_path):
    port = "subroutine axpy(y, x, a, n)\nreal(8) a, x(n), y(n)\ny = y + a * x\nend\n"
    assert quickly(tmp_path, {"a.c": KERNELS, "b.f90": port}, "a.c:axpy", "b.f90").answer == "same"


SCATTER = "void put(int n, const int *at, const double *x, double *y) { for (int i = 0; i < n; i++) y[at[i]] = x[i]; }"
BACKWARDS = SCATTER.replace("int i = 0; i < n; i++", "int i = n - 1; i >= 0; i--")
DRIVER = """void put(int, const int *, const double *, double *);
int main(void) { int at[50]; double x[50], y[50] = {0};
  for (int i = 0; i < 50; i++) at[i] = i * 7 % 50, x[i] = i;
  put(50, at, x, y); }
"""


def test_constrained_inputs_are_declared_or_captured(tmp_path):
    np.save(tmp_path / "at.npy", [2, 0, 1])
    files = {"a.c": SCATTER, "b.c": BACKWARDS, "driver.c": DRIVER}
    ways = (
        {},
        {"input": "at=permutation"},
        {"input": [f"at={tmp_path}/at.npy", "n=3"]},
        {"capture": tmp_path / "driver.c"},
    )
    verdicts = [quickly(tmp_path, files, "a.c", "b.c", **way) for way in ways]
    assert [verdict.answer for verdict in verdicts] == ["different", "same", "same", "same"]
    assert "--input at=permutation" in verdicts[0].remedy
    assert "from a real run" in verdicts[3].checks[0].detail
    with pytest.raises(InputError, match="nothing"):
        quickly(tmp_path, files, "a.c", "b.c", input="nothing=1")


def test_overlapping_arguments_count_only_when_asked(tmp_path):
    port = KERNELS.replace("int i = 0; i < n; i++) y", "int i = n - 1; i >= 0; i--) y")
    files = {"a.c": KERNELS, "b.c": port}
    answers = [quickly(tmp_path, files, "a.c:axpy", "b.c", overlap=overlap).answer for overlap in (False, True)]
    assert answers == ["same", "different"]


def test_inputs_are_varied_until_the_changed_branches_ran(tmp_path):
    original = "void f(int n, double *x) { for (int i = 0; i < n; i++) x[i] = 2 * x[i]; }"
    port = "void f(int n, double *x) {\nfor (int i = 0; i < n; i++)\nif (n == 4)\nx[i] += x[i];\nelse x[i] *= 2;\n}"
    write_files(tmp_path, {"a.c": original, "b.c": port})
    report = portwright.verify(tmp_path / "a.c", tmp_path / "b.c")
    assert (report.status, report.coverage.missed) == ("same", [])
    assert report.coverage.branches_taken == report.coverage.branches >= 4


def test_records_and_globals_use_the_generated_drivers(tmp_path):
    original = """typedef struct { int n; double *u; } grid;
double scale;
void relax(grid *g) {
  for (int i = 0; i < g->n; i++) g->u[i] *= scale;
}
"""
    write_files(
        tmp_path, {"a.c": original, "b.c": original.replace("relax", "relax_omp").replace("i = 0", "i = g->n > 5")}
    )
    found = portwright.verify(tmp_path / "a.c", tmp_path / "b.c").difference
    assert (found.input, found.place, found.line) == ("relax, size 7", "g[.].u[0]", 4)


def test_a_cuda_port_runs_on_the_emulator(tmp_path):
    port = """__global__ void kernel(int n, double a, const double *x, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
void axpy(int n, double a, const double *x, double *y) {
  double *d;
  cudaMalloc(&d, 16 * n + 8);
  cudaMemcpy(d, x, 8 * n, cudaMemcpyHostToDevice);
  cudaMemcpy(d + n, y, 8 * n, cudaMemcpyHostToDevice);
  kernel<<<n / 64 + 1, 64>>>(n, a, d, d + n);
  cudaMemcpy(y, d + n, 8 * n, cudaMemcpyDeviceToHost);
  cudaFree(d);
}
"""
    write_files(tmp_path, {"a.c": KERNELS, "b.cu": port})
    with open_session(f"{tmp_path}/a.c:axpy", tmp_path / "b.cu") as session:
        wrong = {Path("b.cu"): port.replace("n / 64 + 1", "1").encode()}
        assert [session.judge(each, quick=True, detectors=False).answer for each in ({}, wrong)] == [
            "same",
            "different",
        ]
        assert session.port.model == "cuda"


DOUBLING = "void twice(float *x, int n) { for (int i = 0; i < n; i++) x[i] *= 2; }\n"
KERNEL = "__global__ void twice(float *x, int n) { for (int i = threadIdx.x; i < n; i += 8) x[i] *= 2; }\n"
LAUNCHER = """void twice(float *x, int n) {
  float *d;
  cudaMalloc(&d, 4 * n + 4);
  cudaMemcpy(d, x, 4 * n, cudaMemcpyHostToDevice);
  kernel<<<1, 8>>>(d, n);
  cudaMemcpy(x, d, 4 * n, cudaMemcpyDeviceToHost);
  cudaFree(d);
}
"""


@pytest.mark.parametrize(("factor", "status"), [("2", "same"), ("3", "different")])
def test_a_function_that_launches_a_kernel_may_be_the_original(tmp_path, factor, status):
    write_files(
        tmp_path, {"a.cu": KERNEL.replace("twice", "kernel") + LAUNCHER, "b.cpp": DOUBLING.replace("2", factor)}
    )
    assert portwright.verify(tmp_path / "a.cu", tmp_path / "b.cpp").status == status


@pytest.mark.parametrize("sides", [("k.cu", "b.cpp"), ("k.cu:twice", "b.cpp"), ("b.cpp", "k.cu")])
def test_a_kernel_is_not_called_as_if_it_were_a_function(tmp_path, sides):
    write_files(tmp_path, {"k.cu": KERNEL, "b.cpp": DOUBLING})
    report = portwright.verify(*(f"{tmp_path}/{side}" for side in sides))
    assert (report.status, "launches the kernel" in report.remedy) == ("undecided", True)
