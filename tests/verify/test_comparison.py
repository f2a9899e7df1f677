import struct

import pytest

from portwright.run.project import Result
from portwright.verify.comparison import Answer, compare
from portwright.verify.probe import find_guilty


def run(out, status=0, **files):
    return Result(status, out.encode(), b"", 1.0, files=files)


def answer(expected, actual, rounded=None, masks=None):
    samples = None if rounded is None else [run(text) for text in rounded]
    return compare(run(expected), run(actual), masks or {}, samples).answer


def test_without_reordering_the_last_digit_counts():
    assert answer("x 1.000000000000001\n", "x 1.000000000000001\n") is Answer.SAME
    assert answer("x 1.000000000000001\n", "x 1.000000000000002\n") is Answer.DIFFERENT
    assert answer("x  1\n", "x 1\n") is Answer.DIFFERENT


@pytest.mark.parametrize(
    ("port", "expected"),
    [
        ("1.000600 2.000000", Answer.SAME),
        ("1.009000 2.000000", Answer.DIFFERENT),
        ("1.000000 2.000600", Answer.DIFFERENT),  # the tolerance of one value is not lent to another
        ("2.000000 1.000000", Answer.DIFFERENT),
        ("nan 2.000000", Answer.DIFFERENT),
        ("1.000000", Answer.DIFFERENT),
    ],
)
def test_each_value_has_its_own_tolerance(port, expected):
    assert answer("1.000000 2.000000", port, ["1.000300 2.000000"]) is expected


def test_whole_numbers_get_no_tolerance():
    assert answer("count 1000000\n", "count 1000001\n", ["count 1000000\n"]) is Answer.DIFFERENT


def test_a_value_that_rounding_moves_far_is_undecided():
    assert answer("1.0000", "1.3000", ["1.2000"]) is Answer.UNDECIDED
    assert answer("converged", "diverged", ["diverged"]) is Answer.UNDECIDED


def test_a_tiny_error_norm_is_noise_but_a_large_one_is_not():
    original, rounded = "zeta 17.130235 error 0.51D-13", ["zeta 17.130235 error 0.22D-13"]
    assert answer(original, "zeta 17.130235 error 0.13D-12", rounded) is Answer.SAME
    assert answer(original, "zeta 17.130235 error 0.13D-02", rounded) is not Answer.SAME


def test_an_error_that_is_zero_by_chance_is_noise():
    assert answer("2.5 0.0e+00", "2.5 4.4e-16", ["2.5 0.0e+00"]) is Answer.SAME
    assert answer("2.5 0.0e+00", "2.5 4.4e-09", ["2.5 0.0e+00"]) is Answer.DIFFERENT


def test_a_verdict_in_words_counts_though_the_status_is_zero():
    assert answer("check PASS", "check FAIL", ["check PASS"]) is Answer.DIFFERENT


def test_masks_hide_only_their_tokens():
    masks = {("standard output", 0): frozenset({1})}
    assert answer("time 1.5 sum 7", "time 12.25 sum 7", masks=masks) is Answer.SAME
    assert answer("time 1.5 sum 7", "time ***** sum 7", masks=masks) is Answer.SAME
    assert answer("time 1.5 sum 7", "time 12.25 sum 8", masks=masks) is Answer.DIFFERENT
    assert answer("time 1.5 sum 7", "time 1.5 sum 7 9", masks=masks) is Answer.DIFFERENT


def test_a_time_out_is_not_a_difference_and_a_status_is():
    late = Result(-9, b"", b"", 5.0, timed_out=True)
    assert compare(run("1"), late, {}).answer is Answer.UNDECIDED
    assert compare(run("1"), run("1", status=1), {}).answer is Answer.DIFFERENT


def test_binary_files_are_compared_element_by_element():
    def file(count, *values):
        return run("", out_bin=struct.pack(f"<i{len(values)}di", count, *values, count))

    original, rounded = file(16, 1.0, 2.0), [file(16, 1.0 + 1e-12, 2.0)]
    assert compare(original, file(16, 1.0 + 2e-12, 2.0), {}, rounded).answer is Answer.SAME
    assert compare(original, file(16, 1.0 + 2e-12, 2.0), {}).answer is Answer.DIFFERENT
    assert compare(original, file(16, 2.0, 1.0), {}, rounded).answer is Answer.DIFFERENT
    assert compare(original, file(17, 1.0, 2.0), {}, rounded).answer is Answer.DIFFERENT
    assert compare(original, run("", out_bin=None), {}, rounded).answer is Answer.DIFFERENT


def test_the_guilty_are_found_alone_and_in_pairs():
    def fault(some):
        return "alone" if 3 in some else "together" if {5, 8} <= set(some) else ""

    assert find_guilty(range(10), fault) == {3: "alone", 8: "together"}
