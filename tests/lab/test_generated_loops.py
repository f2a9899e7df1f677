"""The analysis and the engine against generated programs, and the oracle against claims known to be false."""

from dataclasses import replace

import pytest

from portwright.analysis.facts import Guard, Verdict
from portwright.engines.compiler import CompilerEngine
from portwright.lab.loops import text
from portwright.lab.loops.generator import generate
from portwright.lab.loops.kernel import Assign, At, Kernel, Loop, Op, Style, Update, plus
from portwright.lab.loops.ports import Bench, write_batch
from portwright.lab.loops.sweep import analysed, sweep
from portwright.lab.loops.tally import Tally
from portwright.lab.loops.variants import variants_of
from portwright.lab.loops.verdicts import hold_verdicts

C = Style(False, "double", "fixed", 2, 0, overlaps=False, index="int", declares_indices=False)
ONCE_WRONG = (2222, 2265)  # partial sums into an element that an outer loop picks
A, B = At("a", ("i",)), At("b", ("i",))


def kernel(*body, kept="s", **style):
    loop = Loop("i", 0, plus("n", -1), 1, body)
    return Kernel(0, "", replace(C, **style), (loop, Assign(At("out", (10,)), kept)))


def findings(tmp_path, subject, change):
    facts = analysed(write_batch([subject], tmp_path)).loops()
    tally = Tally()
    hold_verdicts(subject, [change(f) for f in facts if f.function.name == subject.name], tally)
    return [f"{finding.kind}: {finding.message}" for finding in tally.findings]


@pytest.mark.slow
def test_a_slice_of_seeds_has_sound_verdicts_and_right_ports():
    tally = sweep([*range(60), *ONCE_WRONG])
    assert not tally.faults, "\n".join(map(str, tally.faults))
    counts = tally.counts
    assert counts["independent and accepted"] >= 0.95 * counts["independent"] > 60
    assert counts["ports whose new code ran"] >= 0.9 * counts["ports"] > 100
    assert counts["restructured ports"] > 20


def test_a_seed_gives_the_same_program_each_time_and_seeds_differ():
    texts = [text.function(replace(generate(seed), seed=0)) for seed in range(200)]
    assert texts == [text.function(replace(generate(seed), seed=0)) for seed in range(200)]
    assert len(set(texts)) == 200


def accept(facts):
    return replace(facts, verdict=Verdict.PARALLEL)


def without_last(facts):
    return replace(facts, private=tuple(replace(private, last=False) for private in facts.private))


def as_maximum(facts):
    return replace(facts, reductions=tuple(replace(reduction, op="max") for reduction in facts.reductions))


THROUGH_T = Assign("t", B), Assign(A, "t")
FALSE_CLAIMS = {
    "recurrence": (kernel(Assign(A, At("a", (plus("i", -1),)))), accept, "share a cell of `a`"),
    "read ahead": (kernel(Assign(A, At("a", (plus("i", 3),))), fortran=True), accept, "share a cell of `a`"),
    "scatter": (kernel(Assign(At("a", (At("x", ("i",)),)), B)), accept, "share a cell of `a`"),
    "no private": (kernel(*THROUGH_T), lambda f: replace(f, private=()), "share a cell of `t`"),
    "no last value": (kernel(*THROUGH_T, kept="t"), without_last, "last value is not kept"),
    "no last index": (kernel(Assign(A, B), kept=Op("element", "i")), without_last, "last value is not kept"),
    "no trip": (kernel(*THROUGH_T, kept="t"), lambda f: replace(f, needs_a_trip=False), "does not set"),
    "no reduction": (kernel(Update("s", "+", B)), lambda f: replace(f, reductions=()), "share a cell of `s`"),
    "other reduction": (kernel(Update("s", "+", B)), as_maximum, "not only updated with max"),
    "no overlap test": (kernel(Assign(A, B), overlaps=True), lambda f: replace(f, guard=Guard()), "share a cell"),
    "no row test": (
        kernel(Assign(At("g", ("i", 0)), 1.0), overlaps=True, layout="rows"),
        lambda f: replace(f, guard=Guard()),
        "share a cell of `g`",
    ),
}


@pytest.mark.parametrize("name", FALSE_CLAIMS)
def test_the_oracle_rejects_a_false_claim_and_accepts_the_true_one(tmp_path, name):
    subject, falsify, objection = FALSE_CLAIMS[name]
    assert findings(tmp_path, subject, lambda facts: facts) == []
    (found,) = findings(tmp_path, subject, falsify)
    assert found.startswith("unsound") and objection in found


def test_a_refused_independent_loop_is_a_miss(tmp_path):
    (found,) = findings(tmp_path, kernel(Assign(A, B)), lambda facts: replace(facts, verdict=Verdict.UNKNOWN))
    assert found.startswith("missed")


@pytest.mark.slow
def test_each_wrong_port_of_a_batch_is_found_and_the_rest_go_on(tmp_path):
    kernels = [replace(kernel(*THROUGH_T), seed=seed) for seed in range(5)]
    damage = [
        ("i < n", "i < n - 1"),
        ("private(t)", ""),
        ("t = b[i]", "t = *(double *)8"),
        ("t = b", "t = ?"),
        ("", ""),
    ]
    batch = write_batch(kernels, tmp_path)
    analysis = analysed(batch)
    engine = CompilerEngine(analysis, analysis.options)
    variants = []
    for subject, (old, new) in zip(kernels, damage, strict=True):
        variant = next(variants_of(subject, engine))
        variants.append(replace(variant, edits=tuple(replace(e, text=e.text.replace(old, new)) for e in variant.edits)))
    tally = Tally()
    Bench(batch, tally).hold(variants, {kernels[4]: {}})
    found = {finding.seed: finding.message for finding in tally.findings}
    assert sorted(found) == [0, 1, 2, 3]
    assert "differs" in found[0] and "data race" in found[1] and "does not compile" in found[3]
