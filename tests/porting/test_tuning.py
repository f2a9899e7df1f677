"""How times decide. The times come from a model with seeded noise, so nothing here depends on the machine."""

import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from portwright.emit.candidate import Candidate, Knob
from portwright.porting.tuning import duels, knobs
from portwright.porting.tuning.bench import Bench
from portwright.porting.tuning.contest import Contest, Sample
from portwright.porting.tuning.hyperband import Hyperband
from portwright.porting.tuning.tuner import Tuner
from portwright.verify.profile import Use
from support.porting import PARALLEL, Proposal, port_with

SMALL, MEDIUM, LARGE = (Candidate(name, name, name, (), restructures=name != "small") for name in ("small", "m", "l"))
SIZES = (8, 16, 32, 64, 128, 256)
TILED = Candidate(
    "tiled",
    "TILE_I = 16, TILE_II = 16",
    "tile_i=16, TILE_II = 16; x = 16",
    (),
    restructures=True,
    knobs=(Knob("TILE_I", 16, SIZES), Knob("TILE_II", 16, SIZES)),
)


class ModelBench:
    """With `noise`, a third of the runs are stalled by up to that share of their time."""

    def __init__(self, seconds, noise=0, seed=0):
        self.seconds, self.noise, self.chance = seconds, noise, random.Random(seed)
        self.run_seconds, self.spent, self.log, self.built = seconds(None), 0, [], set()

    def line_up(self, entrants):
        self.built = {None, *(candidate for _, candidate in entrants)}
        return {}

    def time(self, version):
        stall = self.chance.random() * self.noise * (self.chance.random() < 1 / 3)
        return self.seconds(version) * (1 + stall + self.chance.random() * self.noise / 10)

    def measure(self, trials):
        found = {}
        for contest, trial in trials.items():
            assert trial.version in self.built
            seconds = self.time(trial.version)
            found[contest] = Sample(min(seconds, trial.limit), seconds > trial.limit)
            self.spent += found[contest].seconds
            self.log.append(trial.version)
        return found


def tuned(candidates, bench, budget=60):
    contest = Contest(None, Use(), list(candidates), hot=True, profiled=bench.time(None))
    tuner = Tuner(bench, [contest], budget, lambda _: None)
    tuner.tune()
    return contest, tuner


def fixed(*seconds, **noise):
    return ModelBench(dict(zip((None, SMALL, MEDIUM, LARGE), seconds, strict=True)).__getitem__, **noise)


def best_at_64_and_32(version):
    if version is None:
        return 0.5
    return 0.05 * (1 + sum(abs(math.log2(k.value / best)) for k, best in zip(version.knobs, (64, 32), strict=True)) / 5)


@pytest.mark.parametrize(
    ("seconds", "winner"),
    [((5, 4.8, 4.7), SMALL), ((5, 4.1, 4), MEDIUM), ((5, 5, 1), LARGE), ((9.5, 11, 30), None), ((9.5, 9, 30), MEDIUM)],
)
def test_the_smallest_diff_wins_unless_clearly_beaten(seconds, winner):
    contest, _ = tuned([SMALL, MEDIUM, LARGE], fixed(*(time / 100 for time in (10, *seconds))))
    assert contest.winner(keep_all=False) is winner


def test_keep_all_keeps_what_is_slower():
    assert tuned([SMALL, MEDIUM, LARGE], fixed(10, 12, 11, 30))[0].winner(keep_all=True) is SMALL


def test_a_candidate_that_was_cut_off_is_timed_again_when_its_rival_is_withdrawn():
    contest, tuner = tuned([SMALL, MEDIUM, LARGE], fixed(10, 6, 2, 4))
    assert contest.winner(keep_all=False) is MEDIUM
    assert not contest.times(LARGE)
    contest.rejected[MEDIUM] = "wrong"
    tuner.tune()
    assert contest.winner(keep_all=False) is LARGE


def test_noise_that_can_double_a_time_is_rarely_a_win_and_rarely_hides_one():
    def wins(*seconds):
        contests = (tuned([SMALL, MEDIUM, LARGE], fixed(*seconds, noise=1, seed=seed))[0] for seed in range(300))
        return sum(contest.winner(keep_all=False) is not None for contest in contests)

    assert wins(0.1, 0.1, 0.1, 0.1) <= 6
    assert wins(0.1, 0.06, 0.1, 0.1) >= 291


def test_the_original_and_its_challenger_run_in_turn():
    tuned([SMALL], bench := fixed(0.1, 0.08, 0, 0))
    assert bench.log[1:] == [None, SMALL, SMALL, None] * 2 + [None, SMALL]


def test_one_short_pair_decides_nothing():
    assert duels.verdict([(Sample(0.001), Sample(0.1))], 1.1) is None
    assert duels.verdict([(Sample(1), Sample(10))], 1.1) is True
    assert duels.verdict([(Sample(0.1, cut=True), Sample(0.5))] * 2, 1.1) is False


def test_sizes_are_rewritten_by_name():
    changed = knobs.with_values(TILED, {"TILE_I": 128})
    assert (changed.text, changed.traced) == ("TILE_I = 128, TILE_II = 16", "tile_i=128, TILE_II = 16; x = 16")
    assert knobs.with_values(changed, {"TILE_I": 16}) == TILED


def test_the_search_finds_the_best_sizes_within_its_budget():
    contest, _ = tuned([TILED], bench := ModelBench(best_at_64_and_32))
    assert [knob.value for knob in contest.winner(keep_all=False).knobs] == [64, 32]
    assert bench.spent < 60


def test_a_larger_budget_makes_the_same_runs_first():
    benches = [ModelBench(best_at_64_and_32, noise=0.2) for _ in range(2)]
    for bench, budget in zip(benches, (3, 60), strict=True):
        tuned([TILED], bench, budget)
    short, long = (bench.log for bench in benches)
    assert len(set(short)) > 3
    assert len(short) < len(long)
    assert long[: len(short)] == short


def test_a_later_stage_of_hyperband_repeats_no_run():
    hyperband, runs, draws = Hyperband(), Counter(), iter(range(100))
    for finalists in ({0: 3, 1: 3}, {0: 9, 1: 9, 18: 9, 19: 9}):
        hyperband.widen(lambda: next(draws))
        order = []
        for config in hyperband.runs():
            order.append(config)
            hyperband.record(config, 1 + config / 100)
        runs.update(order)
        assert {config: n for config, n in runs.items() if n == 3**hyperband.stage} == finalists
        assert all(first != second for first, second in pairwise(order))
    assert len(runs) == 18 + 6
    assert hyperband.best() == 0


@pytest.mark.slow
def test_stored_measurements_are_not_taken_again(tmp_path, monkeypatch):
    text = f"""
    #include <stdio.h>
    static double a[300000];
    void work(void) {{ for (int i = 0; i < 300000; i++) a[i] = i / 7.0; }}
    int main(void) {{
      FILE *log = fopen("{tmp_path}/starts", "a");
      fputc('x', log), fclose(log);
      work(), printf("%g\\n", a[99]);
    }}"""
    monkeypatch.setattr("portwright.verify.executable.machine_is_busy", lambda: False)
    measure, starts = Bench.measure, []

    def counted(bench, trials):
        before = (tmp_path / "starts").stat().st_size
        found = measure(bench, trials)
        starts[-1] += (tmp_path / "starts").stat().st_size - before
        return found

    monkeypatch.setattr(Bench, "measure", counted)
    reports = []
    for budget in (30, 60):
        starts.append(0)
        reports.append(port_with(tmp_path, text, {"work": [PARALLEL]}, budget=budget).report)
    assert starts[0] > 0 == starts[1]
    assert reports[0].hot_loops[0].candidates == reports[1].hot_loops[0].candidates
    assert reports[0].hot_loops[0].roofline.operations == 300000
    assert reports[0].machine.peak > 0 < reports[0].machine.bandwidth


@pytest.mark.slow
@pytest.mark.parametrize("trap", [(), ("-ffpe-trap=invalid",)])
def test_a_candidates_flags_are_reported_unless_the_build_traps(tmp_path, trap):
    text = "subroutine work(a)\nreal a(99)\ndo i = 1, 99\na(i) = i\nend do\nend\n"
    text += "real a(99)\ncall work(a)\nprint *, a\nend\n"
    proposal = Proposal("!$omp parallel do\nLOOP", flags=("-fno-trapping-math",))
    report = port_with(tmp_path, text, {"work": [proposal]}, "t.f90", flags=("-O1", *trap)).report
    assert report.status == "verified"
    assert ("-fno-trapping-math" in report.build_flags) == (not trap)


def test_keeping_all_passes_over_a_first_candidate_that_was_cut_off():
    contest = Contest(None, Use(), [SMALL, MEDIUM], hot=True, profiled=1)
    assert contest.winner(keep_all=True) is SMALL
    contest.samples[SMALL].append(Sample(3, cut=True))
    assert contest.winner(keep_all=True) is SMALL
    contest.samples[MEDIUM].append(Sample(1))
    assert (contest.winner(keep_all=True), contest.winner(keep_all=False)) == (MEDIUM, None)
