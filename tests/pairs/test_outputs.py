import io

import h5py
import numpy as np
import pytest

from portwright.pairs.alignment import Manner
from portwright.pairs.outputs import Expectation, compare_outputs
from portwright.run.project import Result
from portwright.verify.rules import Rules, ruled


def run(said="", rules=None, **files):
    return ruled(Result(0, said.encode(), b"", 1.0, files=files), rules or Rules())


def text(original, port, rounded=(), masks=None, rules=None, **manner):
    expected = Expectation(run(original, rules), masks or {}, [[run(each, rules) for each in rounded]])
    return compare_outputs(expected, run(port, rules), Manner(**manner))


@pytest.mark.parametrize(
    ("fortran", "c", "answer"),
    [
        (" sum =   1.0928571428571427      T          42", "sum = 1.092857 1 42", "same"),
        ("  0.1000000D+03   3.00000000    ", "100\n3\n", "same"),
        ("  NaN  +Infinity 1.5", "-nan inf 1.5", "same"),
        (" -Infinity", "inf", "different"),
        (" 1.0928571428571427", "1.092867", "different"),
        (" 2.5300000000000000", "2.5", "undecided"),
        (" 12 T", "12 0", "different"),
        (" 1 2 3", "1\n2\n", "different"),
        (" 9007199254740993", "9007199254740992", "different"),
    ],
)
def test_fortran_and_c_formats_are_compared_by_value(fortran, c, answer):
    assert text(fortran, c, across_languages=True).answer == answer


def test_within_a_language_fewer_digits_and_other_lines_are_differences():
    assert text("1.0928571428\n", "1.092857\n").answer == "different"
    assert text("1 2\n3 4\n", "1 2 3\n4\n").answer == "different"


def test_a_coarse_last_digit_is_not_put_down_to_rounding():
    assert text("2.5", "2.6").coarse
    assert text("2.500001", "2.500002").answer == "same"


def test_the_first_value_that_differs_is_given_with_both_results():
    found = text("n 3\nx 1.25 2.5000 3.5\n", "n 3\nx 1.25 2.7500 9.5\n")
    assert (found.answer, found.row, found.original, found.port) == ("different", 1, "2.5000", "2.7500")


def test_nan_on_one_side_is_a_difference_whatever_the_tolerance():
    assert text("1.5", "nan", rules=Rules(rtol=10)).answer == "different"
    assert text("nan", "1.5", ["nan"] * 3).answer == "different"


def test_an_error_norm_may_be_noise_but_not_large():
    rounded = ["z 17.130235 e 2.2e-14", "z 17.130235 e 7.0e-14", "z 17.130235 e 1.1e-14"]
    assert text("z 17.130235 e 5.1e-14", "z 17.130235 e 9.9e-14", rounded).answer == "same"
    assert text("z 17.130235 e 5.1e-14", "z 17.130235 e 1.3e-03", rounded).answer == "different"


def test_added_lines_pass_only_if_they_tell_time_or_threads():
    def with_line(line):
        timings = {("standard output", 0): frozenset({1})}
        return text("sum 7\n", f"{line}\nsum 7\n", threads=3, timings=lambda: timings).answer

    assert [with_line(line) for line in ("using 3 threads", "elapsed 0.25 s")] == ["same", "same"]
    others = ("elapsed 0.25 s sum 9", "failed 0.25 s", "3 threads sum 9", "hello")
    assert {with_line(line) for line in others} == {"different"}


def test_a_result_that_equals_the_count_of_threads_is_still_compared():
    assert text("threads 1 and the count is 5", "threads 3 and the count is 3", threads=3).answer == "different"


def test_a_pattern_drops_lines_or_only_its_groups():
    rules = Rules(ignore=("^version", r"host (\w+)"))
    assert text("version serial\nhost a sum 1\n", "host b sum 1\nversion omp\n", rules=rules).answer == "same"
    assert text("host a sum 1\n", "host b sum 2\n", rules=rules).answer == "different"


def saved(kind, array):
    file = io.BytesIO()
    if kind == "h5":
        with h5py.File(file, "w") as out:
            out.create_dataset("grid/u", data=array, compression="gzip").attrs["steps"] = 3
    elif kind == "npz":
        np.savez_compressed(file, u=array)
    elif kind == "npy":
        np.save(file, array)
    else:
        file.write(array.astype(kind).tobytes())
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("npy", "out[2, 4]"),
        ("npz", "out, u[2, 4]"),
        ("h5", "out, /grid/u[2, 4]"),
        ("f8", "out, as float64[24]"),
        ("f4", "out, as float32[24]"),
        ("i4", "out, as int32[24]"),
    ],
)
def test_array_files_name_the_first_element_that_differs(kind, place):
    def compared(port, rules=None):
        return compare_outputs(
            Expectation(run("", rules, out=saved(kind, grid)), {}), run(out=saved(kind, port)), Manner()
        )

    grid = 100 + np.sqrt(np.arange(60.0)).reshape(6, 10)
    wrong = grid.copy()
    wrong[2, 4] = wrong[5, 0] = 250
    found = compared(wrong, Rules(rtol=1e-3))
    assert (found.answer, found.place, float(found.port)) == ("different", place, 250)
    assert compared(grid * (1 + 1e-5), Rules(rtol=1e-3)).answer == "same"
    assert compared(grid[:5]).answer == "different"


def test_a_damaged_array_file_is_a_difference():
    whole = saved("h5", np.ones(9))
    assert compare_outputs(Expectation(run(out=whole), {}), run(out=whole[:900]), Manner()).answer == "different"
