"""What is kept on a GPU, decided from made-up times."""

import itertools
import math

from portwright.porting.device.speed import Choice, Tuner
from portwright.verify.stopwatch import Breakdown

ON_HOST = {"hot": 5.0, "tiny": 0.1, "copy": 0.2}


class Model:
    """`tiny` loses on the device. So does `copy`, but on the host it makes `hot` move its arrays."""

    def __init__(self, start=0.3):
        self.start, self.builds = start, set()

    def kernels(self, choice):
        hot = {128: 0.5, 64: 0.6}.get(choice.sizes.get("hot"), 1.0)
        return {
            name: seconds
            for name, seconds in {"hot": hot, "tiny": 0.9, "copy": 0.3}.items()
            if name not in choice.reverted
        }

    def seconds(self, choice, repeat):
        if choice is None:
            return sum(ON_HOST.values())
        self.builds.add(choice.reverted)
        moves = 2.0 * ("copy" in choice.reverted and "hot" not in choice.reverted)
        return self.start + moves + sum(self.kernels(choice).values()) + sum(ON_HOST[one] for one in choice.reverted)

    def breakdown(self, choice, repeat):
        return None if 512 in choice.sizes.values() else Breakdown(self.kernels(choice), self.start)


def decide(model, budget=60, **options):
    tuner = Tuner(model, [["hot", "copy"], ["tiny"]], ON_HOST, budget, itertools.count().__next__)
    return tuner.decide(**{"may_revert": True, **options})


def test_sizes_are_tuned_and_only_a_kernel_that_costs_time_is_reverted():
    decision = decide(Model())
    assert (decision.choice, decision.faster) == (Choice(frozenset({"tiny"}), {"hot": 128}), True)


def test_keep_all_reverts_nothing():
    assert decide(Model(), may_revert=False).choice.reverted == frozenset()


def test_a_port_that_does_not_pay_for_the_device_is_not_faster():
    assert not decide(Model(start=6)).faster


def test_a_port_that_fails_is_not_faster():
    assert not decide(Model(start=math.inf)).faster


def test_without_a_budget_only_the_port_as_planned_is_timed():
    decision = decide(model := Model(), budget=0)
    assert (decision.choice, decision.faster, model.builds) == (Choice(), True, {frozenset()})
