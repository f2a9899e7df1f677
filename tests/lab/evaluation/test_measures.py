import csv
import io
import math
from itertools import combinations
from statistics import mean

import pytest
import sacrebleu

from portwright.lab.evaluation import scorers, tables
from portwright.lab.evaluation.estimators import best_of, pass_at, proficiency, ratio, share
from portwright.lab.evaluation.leaderboard import leaderboard
from portwright.lab.evaluation.likeness import likeness
from portwright.lab.evaluation.log import Record
from portwright.lab.evaluation.reading import read_label, tokens
from portwright.lab.evaluation.samples import Answer, Sample, Score, once


def record(sample, attempt=0, *, task="t", solver="s", kind="port", **scores):
    return Record(task, solver, str(sample), attempt, kind, "openmp", "a.c", "", "", "", Answer(), scores)


def attempt(passed, code="#pragma omp for"):
    return Score("passed" if passed else "wrong", "", once(pass_=passed), code)


def measures(records):
    [row] = leaderboard(records).rows
    return {name: measure.value for name, measure in row.measures.items()}


@pytest.mark.parametrize("k", range(1, 7))
def test_the_estimators_equal_the_mean_over_every_draw(k):
    speedups = [0, 1.5, 0, 4, 0.5, 0]
    assert best_of(k, speedups) == pytest.approx(mean(map(max, combinations(speedups, k))))
    assert pass_at(k, speedups) == pytest.approx(mean(map(any, combinations(speedups, k))))


def test_intervals():
    assert share([(1, 1)] * 8 + [(0, 1)] * 2) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert share([(0, 1)] * 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    assert ratio([(n, 1) for n in range(101)]) == pytest.approx((50, 44.3, 55.7), abs=0.6)
    assert ratio([(3, 1)]) == (3, None, None)


def test_proficiency_has_five_levels():
    cases = [([0, 0], [1, 1], 2), ([1, 0], [1, 0], 2), ([1, 0], [1, 1], 2), ([1, 1], [1, 1], 2), ([1, 1], [1, 1], 1)]
    assert [proficiency(*case) for case in cases] == [0, 0.25, 0.5, 0.75, 1]
    found = measures(
        [record(0, n, score=attempt(n < 2, "#pragma acc loop" if n == 9 else "#pragma omp for")) for n in range(10)]
    )
    assert found == pytest.approx({"pass@1": 0.2, "pass@5": 1 - 56 / 252, "pass@10": 1, "proficiency": 0.25})


def test_an_unscored_attempt_is_not_a_wrong_one():
    [row] = leaderboard([record(0, score=attempt(True)), record(1, score=Score("unscored", "down")), record(2)]).rows
    assert (row.samples, row.unscored, row.measures["pass@1"].value) == (1, 2, 1)


def test_a_failure_has_no_speed_and_an_untimed_pass_leaves_no_figure():
    failed = record(0, score=attempt(False), timing=Score("not-timed", "", once(speedup=0)))
    timed = record(1, score=attempt(True), timing=Score("passed", "", once(speedup=3)))
    assert measures([failed, timed])["speedup@1"] == 1.5
    assert "speedup@1" not in measures([failed, record(1, score=attempt(True), timing=Score("not-timed"))])


@pytest.mark.parametrize(
    ("timed", "outcome"),
    [("wrong", "wrong"), ("crash", "crash"), ("race", "race"), ("timeout", "passed"), ("undecided", "passed")],
)
def test_a_fault_on_the_timed_input_takes_the_pass_back(timed, outcome):
    records = [record(0, n, score=attempt(True), timing=Score(timed, "", once(speedup=0))) for n in range(10)]
    assert leaderboard(records).rows[0].outcomes == {outcome: 10}
    found = measures(records)
    assert (found["pass@1"], found["proficiency"], found["speedup@1"]) == (*[outcome == "passed"] * 2, 0)


def test_petsc_composites_use_the_published_weights_and_a_failed_gate_is_zero():
    marks = {"quality (model-judged)": (0.4, 1), "algorithm (model-judged)": (0.8, 1)}
    stages = {"timing": Score("passed", "", once(expert_ratio=2)), "opinion": Score("passed", "", marks)}
    for gate in (1, 0):
        score = Score("passed", "", once(pass_=1, uses_api=gate, correctness=1, conventions=0.5))
        found = measures([record(0, kind="petsc", score=score, **stages)])
        assert found["composite (model-judged)"] == pytest.approx(gate * (0.35 + 0.1 + 0.15 + 0.06 + 0.12))
        assert found["composite (measured parts)"] == pytest.approx(gate * 0.6 / 0.7)


def test_bleu_is_sacrebleus_on_tokens_and_layout_does_not_count():
    reference = "void f ( int * a , int n ) { for ( int i = 0 ; i < n ; i ++ ) a [ i ] += 1.5e-3f ; }"
    answer = "void f(int *a, int n) {\n  for (int i = 0; i < n; i++) // each\n    a[i] += 1.5e-3f;\n}\n"
    assert " ".join(tokens(answer)) == reference
    assert [each.value for each in likeness([(answer, reference)], fortran=False).values()] == pytest.approx([100, 100])
    assert [each.value for each in likeness([("", reference)], fortran=False).values()] == [0, 0]
    found = likeness([(answer.replace("i < n", "i <= n"), reference)] * 20, fortran=False)
    due = sacrebleu.corpus_bleu([reference.replace("<", "<=")] * 20, [[reference] * 20], tokenize="13a").score
    assert found["bleu"] == pytest.approx((due,) * 3, abs=1e-3)
    assert found["codebleu"].low is not None


def test_codebleu_sees_past_a_preprocessor_line_and_needs_no_data_flow():
    reference = "#include <a.h> // why\nint f(int a) { int b = a; return b; }"
    other = reference.replace("return b", "if (a) a++; return 1")
    assert likeness([(other, reference)], fortran=False)["codebleu"].value < 75
    for code in (reference, "void f() { g(); h(); }"):
        assert likeness([(code, code)], fortran=False)["codebleu"].value == pytest.approx(100)


@pytest.mark.parametrize(
    ("kind", "text", "label"),
    [
        ("parallel", "Yes, it can.", "yes"),
        ("parallel", "No dependence is carried.\n**Answer:** Yes", "yes"),
        ("parallel", "Note that nothing is known.", ""),
        ("parallel", "1. Look at the loop", ""),
        ("parallel", "<think>Answer: yes</think>It is carried.\nNo.", "no"),
        ("question", "A variable is shared.", ""),
        ("question", "The answer is (B).", "B"),
        ("question", "b: or so", ""),
        ("question", "Shared.", "B"),
        ("question", "Answer: C", ""),
    ],
)
def test_labels_are_read_and_never_guessed(kind, text, label):
    assert read_label(Sample("s", kind, choices=("private", "shared")), text) == label


@pytest.mark.parametrize(
    ("text", "label"), [("", ""), ("*", "A"), ("`*`", "A"), ("*p", "B"), ("p", "C"), ("`P`", "D"), ("**Atomic.**", "E")]
)
def test_choices_that_are_code_are_told_apart(text, label):
    assert read_label(Sample("s", "question", choices=("*", "*p", "p", "P", "`atomic`")), text) == label


def test_the_words_of_a_refusal_are_no_answer():
    refusal = Answer("no loop could be read", ending="refused")
    assert scorers.score(Sample("s", "parallel", reference="no"), refusal, 1).outcome == "no-answer"


def test_directive_accuracy_and_perplexity():
    due = "#pragma omp parallel for private(t, w) reduction(+: s) reduction(max: m)"
    sample = Sample("s", "directive", "for (;;) ;\n", reference=due, optional=("i",))
    given = "Use `#pragma omp parallel for private(i,t,q) \\\n reduction(-:s) reduction(min:m)` here."
    found = scorers.score(sample, Answer(given, surprise=58), 1)
    assert found.values == {
        **once(pass_=0, private_clause=1, reduction_clause=1),
        **{"private-variables": (1, 3), "reduction-variables": (2, 2), "reduction-operator": (1, 2)},
        "perplexity": (58, 29),
    }
    assert measures([record(0, kind="directive", score=found)])["perplexity"] == pytest.approx(math.exp(2))
    assert scorers.score(sample, Answer(due.replace("t, w", "w,i,t")), 1).outcome == "passed"
    assert scorers.score(sample, Answer(due.replace("parallel ", "")), 1).outcome == "wrong"


def test_mpi_accuracy_uses_each_call_once():
    sample = Sample("s", "mpi-calls", reference="(3, MPI_Init(&c, &v))\n(9, MPI_Barrier(w))\n(20, MPI_Finalize())")
    given = "(3, MPI_Init(0, &v))\n(4, MPI_Init(&c,&v))\n(11, MPI_Abort(w, 1))\n(30, MPI_Finalize())"
    assert scorers.score(sample, Answer(given), 1).values == {
        **{"pass": (0, 1), "location-0": (1, 3), "location-1": (1, 3), "location-2": (2, 3)},
        **{"function": (1, 2), "arguments": (1, 2), "precision": (1, 4)},
    }


def test_names_stay_text():
    task, solver = '=HYPERLINK("x"),<script>', "@[red]x[/b]\x1b[2J"
    board = leaderboard([record(0, task=task, solver=solver, score=attempt(True))])
    assert list(csv.reader(io.StringIO(tables.to_csv(board))))[1][:4] == [
        f"'{task}",
        "'@[red]x[/b]\\x1b[2J",
        "pass@1",
        "1.0",
    ]
    assert "&lt;script&gt;" in tables.to_html(board) and "<script>" not in tables.to_html(board)
    tables.show(board, shown := io.StringIO())
    assert "@[red]x[/b]\\x1b[2J" in shown.getvalue()
