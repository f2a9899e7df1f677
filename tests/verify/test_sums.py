"""The comparison of kernels' sums."""

import numpy as np

from portwright.verify.comparison import Answer
from portwright.verify.sums import compare_sums


def record(*values, place=0):
    return np.array([(place, value) for value in values], "<f8").tobytes()


def test_a_sum_may_move_as_far_as_its_rounding_explains_and_no_further():
    assert compare_sums(record(1, 0), record(1, 1e-16), []).answer is Answer.SAME
    assert compare_sums(record(1), record(1 + 1e-12), []).answer is Answer.DIFFERENT
    assert compare_sums(record(1), record(1 + 1e-12), [record(1 - 3e-13)]).answer is Answer.SAME
    assert compare_sums(record(1), record(1.001), [record(1 - 3e-13)]).answer is Answer.DIFFERENT
    assert compare_sums(record(1), record(np.nan), [record(2)]).answer is Answer.DIFFERENT


def test_sums_that_are_all_noise_or_out_of_step_do_not_agree():
    assert compare_sums(record(1), record(2), [record(0)]).answer is Answer.UNDECIDED
    assert compare_sums(record(1), record(1, place=1), []).answer is Answer.DIFFERENT
