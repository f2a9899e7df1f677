"""The decoder's objectives, exactly, and one tiny model from data to a verified port."""

import csv
import json
from random import Random

import pytest

import portwright
from portwright.engines.model.chain import links
from portwright.engines.model.decoder_tasks import MARKS, calls_question, directive_question, first_loop
from portwright.engines.model.tokompiler.tokenizer import train_tokenizer
from portwright.lab.data.fair import assess
from portwright.lab.data.rows import Row
from support.training import CALLS, ranked, tiny, write_data_set

LOOP = Row(
    kind="directive",
    language="c",
    source="for (i = 0; i < n; i++) { t = a[i]; s += t; } /* <then> */",
    directive="#pragma omp parallel for num_threads(4) private(t) reduction(+:s) schedule(static)",
)
HIDDEN_LOOP = (
    "<loop> for ( @var:0@ = 0 ; @var:0@ < @var:1@ ; @var:0@ ++ )"
    " { @var:2@ = @arr:3@ [ @var:0@ ] ; @var:4@ += @var:2@ ; } #pragma omp<then>"
)
HIDDEN_LINKS = " parallel for<then> private ( @var:2@ )<then> reduction ( + : @var:4@ ) schedule ( static )<then>"
PROGRAM = Row(
    kind="mpi",
    language="c",
    source="int main() { /* two\nlines */\n  int me;\n}\n",
    calls=[{"line": 4, "call": "MPI_Comm_rank(MPI_COMM_WORLD, &me)"}, {"line": 4, "call": "MPI_Finalize();"}],
)


@pytest.fixture(scope="module")
def objectives():
    from portwright.lab.training.decoder import objectives

    return objectives


@pytest.fixture(scope="module")
def tokenizer():
    return train_tokenizer([HIDDEN_LOOP + HIDDEN_LINKS] * 2, 8, 400, MARKS, phrases=True)


def spelled(tokenizer, encoded):
    """The inputs, and those of them that are labels."""
    assert all(label in (-100, token) for token, label in zip(*encoded, strict=True))
    return tokenizer.decode(encoded.inputs), tokenizer.decode([label for label in encoded.labels if label >= 0])


def test_only_the_directive_is_learnt_and_it_follows_its_loop(objectives, tokenizer):
    encoded = objectives.encoded(objectives.task_example(LOOP), tokenizer)
    assert spelled(tokenizer, encoded) == (f"{HIDDEN_LOOP}{HIDDEN_LINKS}</s>", f"{HIDDEN_LINKS}</s>")


def test_each_prompt_of_the_chain_is_a_beginning_of_the_trained_tokens(objectives, tokenizer):
    trained, question = (
        objectives.encoded(objectives.task_example(LOOP), tokenizer),
        directive_question(LOOP.source, False),
    )
    for known in range(3):
        asked = tokenizer(question.prompt + question.hidden_links(links(LOOP.directive)[:known]))["input_ids"]
        assert trained.inputs[: len(asked)] == asked


def test_a_serial_loop_has_only_the_end_as_its_label(objectives, tokenizer):
    row = Row(kind="directive", language="fortran", source="DO I = 2, N\n  A(I) = A(I-1)\nEND DO\n")
    inputs, labels = spelled(tokenizer, objectives.encoded(objectives.task_example(row), tokenizer))
    assert inputs.startswith("<loop> do @var:0@ = 2 , @var:1@ \n") and inputs.endswith(" end do \n !$omp<then></s>")
    assert labels == "</s>"


def test_mpi_calls_follow_the_numbered_lines(objectives, tokenizer):
    prompt = "<program> @line:1@ int main ( ) { @line:2@ @line:3@ int @var:0@ ; @line:4@ }<calls>"
    answer = " @line:4@ MPI_Comm_rank ( MPI_COMM_WORLD , & @var:0@ ) @line:4@ MPI_Finalize ( )"
    encoded = objectives.encoded(objectives.task_example(PROGRAM), tokenizer)
    assert spelled(tokenizer, encoded) == (f"{prompt}{answer}</s>", f"{answer}</s>")
    listed = calls_question(PROGRAM.source, False).calls(answer)
    assert listed == "(4, MPI_Comm_rank(MPI_COMM_WORLD, &me))\n(4, MPI_Finalize())\n"


def test_pretraining_learns_every_token_after_the_first(objectives, tokenizer):
    pair = Row(language="fortran", target="cpp", source="x = 20", port="int x = 20;")
    documents = [*objectives.documents(LOOP), *objectives.documents(pair)]
    texts = [HIDDEN_LOOP + HIDDEN_LINKS, " @var:0@ = @num:1@ \n", " int @var:0@ = @num:1@ ;"]
    encoded = [objectives.encoded(each, tokenizer) for each in documents]
    assert [spelled(tokenizer, each) for each in encoded] == [(f"<s>{text}</s>", f"{text}</s>") for text in texts]


def test_a_long_document_gives_windows_and_padding_is_not_learnt(objectives):
    whole = objectives.Encoded([1, 5, 6, 7, 2], [-100, 5, 6, 7, 2])
    windows = {tuple(objectives.window(whole, 4, Random(seed)).labels) for seed in range(9)}
    assert windows == {(-100, 5, 6, 7), (-100, 6, 7, 2)}
    batch = objectives.batch([objectives.Encoded([1, 5, 2], [-100, 5, 2]), objectives.Encoded([1, 2], [-100, 2])], 0)
    assert batch["input_ids"].tolist() == [[1, 5, 2], [1, 2, 0]]
    assert batch["labels"].tolist() == [[-100, 5, 2], [-100, 2, -100]]


@pytest.mark.parametrize(
    ("loop", "rest"),
    [
        ("for (i = 0; i < n; i++) { a[i] = '}'; }", "\nreturn;\n}"),
        ("for (;;)\n  if (x) y();\n  else for (;;) z();", " w();"),
        ("rows: do i = 1, n\n do j = 1, n\n done = 1\n enddo\nend do rows", "\nend do\n"),
        ("do 10 i = 1, n\n10 continue\n", ""),
    ],
)
def test_a_loop_is_cut_from_what_follows_it(loop, rest):
    assert first_loop(loop + rest, "do" in loop) == loop


def test_names_are_renumbered_alike_and_lines_are_not(objectives):
    example = objectives.Example(" @line:0@ @var:0@ @arr:1@", " @line:1@ @arr:1@")
    one, other = Random(3).sample(range(1000), 2)
    due = (f" @line:0@ @var:{one}@ @arr:{other}@", f" @line:1@ @arr:{other}@")
    assert objectives.renumbered(example, 1000, Random(3)) == due


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("#pragma omp parallel  for reduction( + : s) private(u), private(t)", True),
        ("#pragma omp parallel for private(t, u) reduction(*:s)", False),
        ("#pragma omp parallel for private(t) firstprivate(u) reduction(+:s)", False),
        ("#pragma omp parallel for private(t, u) reduction(+:s) schedule(dynamic)", False),
        ("#pragma omp for private(t, u) reduction(+:s)", False),
        ("", False),
    ],
)
def test_an_exact_directive_may_differ_only_in_order_and_spacing(other, same):
    from portwright.lab.training.decoder.figures import same_directive

    assert same_directive("#pragma omp parallel for private(t, u) reduction(+:s)", other) == same


@pytest.mark.parametrize(("size", "parameters"), [("small", 483_168), ("published", 640_680_960)])
def test_each_size_has_the_stated_parameters(size, parameters):
    import torch

    from portwright.lab.training.config import read_settings
    from portwright.lab.training.decoder.recipe import build

    with torch.device("meta"):
        assert build(read_settings("decoder", size)).num_parameters() == parameters


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    import torch

    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("decoder")
    data = write_data_set(folder / "data")
    return portwright.train("decoder", data=data, output=folder / "model", overrides=tiny(40, 300, 100))


@pytest.mark.slow
def test_a_tiny_model_learns_both_tasks(trained):
    figures = trained.figures
    assert figures["baseline exact, all loops"] == pytest.approx(0.4) and figures["baseline exact"] == 0.5
    assert figures["directive exact, all loops"] >= 0.9 and figures["mpi location-0"] >= 0.9, figures
    with (trained.folder / "curves.csv").open() as file:
        losses = [float(x["value"]) for x in csv.DictReader(file) if (x["stage"], x["name"]) == ("pretraining", "loss")]
    assert len(losses) == 2 and losses[1] < losses[0]
    manner = json.loads((trained.folder / "config.json").read_text())["portwright"]
    assert manner["methods"] == {"openmp": "chain", "mpi": "calls"}
    assert not [*trained.folder.rglob("*.bin"), *trained.folder.rglob("*.pt")]


@pytest.mark.slow
def test_its_card_lacks_only_what_its_publisher_knows(trained):
    missing = {item.check for item in assess(trained.folder).items if not item.met}
    assert missing == {"a persistent identifier", "its creators", "an address with an open protocol"}


def ported(trained, file, text, **options):
    file.write_text(text)
    return portwright.port([file], engine="model", model=f"local:{trained.folder}", keep="all", budget=0, **options)


@pytest.mark.slow
def test_port_asks_it_for_a_directive_with_no_further_option(trained, tmp_path):
    text = """#include <stdio.h>
int main(void) {
  int count = 2000;
  long total = 0;
  for (int k = 0; k < count; k++) total += k * 3 + k;
  printf("%ld\\n", total);
}
"""
    report = ported(trained, tmp_path / "sum.c", text, to="openmp")
    assert report.status == "verified" and "+  #pragma omp parallel for reduction(+" in report.diff, report.summary
    with pytest.raises(portwright.InputError, match="was not trained for --to cuda"):
        ported(trained, tmp_path / "sum.c", text, to="cuda")


@pytest.mark.slow
def test_port_asks_it_for_mpi_calls(trained, tmp_path):
    report = ported(trained, tmp_path / "ranks.c", ranked("i * 3 + i").replace("sum", "total"), to="mpi", ranks=[1, 2])
    assert report.status == "verified", report.summary
    assert all(f"{call.replace('sum', 'total')};" in report.diff for _, call in CALLS)


@pytest.mark.slow
def test_eval_asks_it_with_no_further_option(trained, tmp_path):
    source = "void f(int m, int w) {\n  for (int j = 0; j < m; j++) w += j * 2 - j;\n}\n"
    rows = [
        {"kind": "directive", "source": source, "reference": "#pragma omp parallel for reduction(+:w)"},
        {"kind": "question", "source": "Which?", "choices": ["one", "other"], "reference": "A"},
    ]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    board = portwright.evaluate(tmp_path / "own.jsonl", solver=f"local:{trained.folder}")
    assert board.rows[0].outcomes == {"passed": 1, "not-applicable": 1}
    [row] = portwright.evaluate("directives", solver=f"local:{trained.folder}", limit=3).rows
    assert (row.samples, row.unscored) == (3, 0)


def test_figures_keep_rows_of_one_id_apart_and_give_nothing_for_a_loop_that_is_too_long(monkeypatch):
    from portwright.engines.model.providers import ModelError
    from portwright.lab.training.decoder import figures

    def answer(model, loop, fortran):
        if "long" in loop:
            raise ModelError("context", "too long", "")
        return LOOP.directive if loop == LOOP.source else None

    monkeypatch.setattr(figures, "chain_of_omp", answer)
    serial = [Row(id=LOOP.id, kind="directive", source=f"for (;;) {name}();") for name in ("long", "short")]
    assert figures.measured(None, [], [*serial, LOOP])["directive exact, all loops"] == 2 / 3
