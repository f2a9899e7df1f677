import pytest

import portwright
from portwright.run.cuda import gpu_compiler

SERIAL = """#include <cstdio>
int main() {
  int bins[4] = {};
  for (int i = 0; i < 100; i++) bins[i * i % 4] += i;
  printf("%d %d\\n", bins[0], bins[1]);
}
"""
CUDA = """#include <cstdio>
__global__ void count(int *bins, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) UPDATE;
}
int main() {
  int bins[4] = {}, *copy;
  cudaMalloc(&copy, sizeof bins);
  cudaMemcpy(copy, bins, sizeof bins, cudaMemcpyHostToDevice);
  count<<<4, 32>>>(copy, 100);
  cudaMemcpy(bins, copy, sizeof bins, cudaMemcpyDeviceToHost);
  printf("%d %d\\n", bins[0], bins[1]);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histogram")
    (folder / "serial.cpp").write_text(SERIAL)
    (folder / "right.cu").write_text(CUDA.replace("UPDATE", "atomicAdd(&bins[i * i % 4], i)"))
    (folder / "racy.cu").write_text(CUDA.replace("UPDATE", "bins[i * i % 4] += i"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("pair", [("serial.cpp", "right.cu"), ("right.cu", "serial.cpp")])
def test_cuda_is_verified_on_either_side_and_the_report_says_where(folder, pair):
    report = portwright.verify(*(folder / name for name in pair))
    assert (report.status, report.ran_on) == ("same", "gpu" if gpu_compiler() else "emulator")


@pytest.mark.slow
def test_a_race_fails_though_the_emulator_prints_the_right_numbers(folder):
    assert portwright.verify(folder / "serial.cpp", folder / "racy.cu").status == "different"
    assert [(found.code, found.line) for found in portwright.check(folder / "racy.cu").findings] == [("global-race", 4)]


def test_a_folder_with_a_cuda_twin_is_still_analysed(folder):
    report = portwright.analyze(folder)
    assert ([loop.file for loop in report.loops], report.skipped) == (["serial.cpp"], [])
    with pytest.raises(portwright.InputError, match="port --to cpu"):
        portwright.analyze(folder / "right.cu")


@pytest.mark.slow
def test_a_kernel_whose_results_are_never_shown_is_undecided(tmp_path):
    (tmp_path / "a.cpp").write_text(SERIAL.replace("bins[0], bins[1]", "4, 100"))
    (tmp_path / "b.cu").write_text(CUDA.replace("bins[0], bins[1]", "4, 100").replace("UPDATE", "atomicAdd(bins, 1)"))
    report = portwright.verify(tmp_path / "a.cpp", tmp_path / "b.cu")
    assert (report.status, "changed kernels" in report.summary) == ("undecided", True), report.summary


@pytest.mark.slow
def test_check_says_where_kernels_ran_and_that_it_left_out_openmp(folder, tmp_path):
    (tmp_path / "right.cu").write_text((folder / "right.cu").read_text())
    (tmp_path / "sum.cpp").write_text("int s;\nvoid f() {\n#pragma omp parallel\n  s++;\n}\n")
    report = portwright.check(tmp_path / "right.cu", tmp_path / "sum.cpp")
    assert (report.status, report.ran_on, "sum.cpp" in report.summary) == ("undecided", "emulator", True)
