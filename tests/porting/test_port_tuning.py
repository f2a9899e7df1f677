"""How times decide. The times are given, so nothing here depends on the machine."""

import pytest

from portwright.analysis.program import Analysis
from portwright.emit.candidate import Candidate
from portwright.front.load import load_program
from portwright.porting.profile import profile_loops
from portwright.porting.tuning import Contest
from portwright.verify.profile import Use
from support.porting import opened

SMALL, MEDIUM, LARGE = (Candidate(name, name, name, (), restructures=name != "small") for name in ("small", "m", "l"))


def contest(*seconds):
    candidates = [SMALL, MEDIUM, LARGE]
    return Contest(None, Use(), candidates, hot=True, original=10, seconds=dict(zip(candidates, seconds, strict=False)))


@pytest.mark.parametrize(
    ("seconds", "winner"),
    [((5, 4.8, 4.7), SMALL), ((5, 4.2, 4), MEDIUM), ((5, 5, 1), LARGE), ((9.5, 11, 30), None), ((9.5, 9, 30), MEDIUM)],
)
def test_the_smallest_diff_wins_unless_clearly_beaten(seconds, winner):
    assert contest(*seconds).winner(keep_all=False) is winner


def test_keep_all_keeps_what_is_slower():
    assert contest(12, 11, 30).winner(keep_all=True) is SMALL


def test_a_candidate_that_was_cut_off_is_timed_again_when_its_rival_is_withdrawn():
    one = contest()
    assert one.untimed() == [MEDIUM, LARGE, SMALL]
    one.seconds[MEDIUM] = 2
    one.at_least.update({SMALL: 2.5, LARGE: 2.5})
    assert one.untimed() == []
    one.rejected[MEDIUM] = "wrong"
    assert one.untimed() == [LARGE, SMALL]


def test_samples_fall_to_the_loops_on_the_stack(tmp_path):
    text = """
    #include <time.h>
    volatile int sink;
    static void spin(void) {
      for (int i = 0; i < 100000; i++) sink = i;
    }
    int main(int argc, char **argv) {
      for (int i = 1; i < argc; i++) sink = 0;
      while (clock() < CLOCKS_PER_SEC / 5)
        spin();
    }"""
    project = opened(tmp_path, text)
    analysis = Analysis(load_program(project.units, project.root).program, project.options)
    seconds, profile = profile_loops(project, analysis, project.options, lambda _: None)
    share = {facts.loop.span.line: seconds[facts.loop.id] / profile.seconds for facts in analysis.loops()}
    assert share[9] >= share[5] > 0.5 > share[8]
    assert profile.possible_speedup == 1
