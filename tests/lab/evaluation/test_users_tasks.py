import json

import pytest

import portwright
from portwright.lab.evaluation import scorers
from portwright.lab.evaluation.prompts import fenced
from portwright.lab.evaluation.samples import Answer, write_files
from portwright.lab.evaluation.solvers.models import measured_text
from portwright.lab.evaluation.tasks import load_tasks
from portwright.source.errors import InputError, UndecidedError

ROW = {"source": "void f(int *a) { /* é */ }\n", "target": "openmp"}
ROWS = "".join(json.dumps(ROW | {"id": n}, ensure_ascii=False) + "\n" for n in (1, 2))


def as_column(text):
    return "".join('"' + line.replace('"', '""') + '",,\r\n' for line in text.splitlines()) + ",,\r\n"


@pytest.mark.parametrize(
    "saved",
    [
        ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
        ROWS.replace("\n", "\r\n").encode("utf-16"),
        ROWS.replace("\n", "\r").rstrip().encode("cp1252"),
        (ROWS + "\n \n").encode(),
        as_column(ROWS).encode("utf-8-sig"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_samples(tmp_path, saved):
    clean, other = write_files(tmp_path, {"a/t.jsonl": ROWS, "b/t.jsonl": saved})
    assert load_tasks(str(other)) == load_tasks(str(clean))
    assert load_tasks(f"{other},{other}", "cuda") == load_tasks(f"{clean},{clean}", "cuda")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{'source': 1}", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "not a JSON object"),
        ({"sorce": "x"}, "did you mean `source`"),
        ({"target": "openmp"}, "`source` is missing"),
        ({"source": "x"}, "no target"),
        (ROW | {"id": 1}, "an earlier row"),
        (ROW | {"file": "..\\x.c"}, "inside the sample's folder"),
        (ROW | {"file": "x.py"}, "suffix"),
        (ROW | {"files": {"/x.h": ""}}, "inside the sample's folder"),
        (ROW | {"flags": "-D'"}, "flags"),
        (ROW | {"kind": "parallel", "reference": True}, "`line`"),
        (ROW | {"kind": "question", "choices": ["x", "y"], "reference": "z"}, "`choices`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_row_is_named_by_file_and_line(tmp_path, row, message):
    [file] = write_files(tmp_path, {"t.jsonl": f"{ROWS}\n{row if isinstance(row, str) else json.dumps(row)}\n"})
    with pytest.raises(InputError, match=message) as raised:
        load_tasks(str(file))
    assert str(raised.value).startswith(f"{file}:4: ")


def sample_of(folder, **row):
    [file] = write_files(folder, {"t.jsonl": json.dumps(row)})
    return load_tasks(str(file))[0].samples[0]


@pytest.mark.parametrize(
    ("language", "source", "line"),
    [
        ("c", "/* It runs\nfor (some) time. */\nvoid f() { for (;;)\n  for (;;) ; }", 3),
        ("fortran", "subroutine f\nrows: do i = 1, 2\ndo j = 1, 2\nend do\nend do rows\nend", 2),
    ],
)
def test_the_first_loop_is_the_one_that_is_asked_about(tmp_path, language, source, line):
    assert sample_of(tmp_path, kind="parallel", reference="no", language=language, source=source).line == line


def test_a_directive_is_for_the_marked_loop_and_need_not_list_its_index(tmp_path):
    loop, due = "for (i = 0; i < n; i++) a[i] = 0;\n", "#pragma omp parallel for"
    sample = sample_of(
        tmp_path, kind="directive", source=f"for (k = 0; k < n; k++) {{\n{loop}}}", line=2, reference=due
    )
    assert measured_text(sample) == loop + due
    assert [scorers.score(sample, Answer(f"{due} private({x})"), 1).outcome for x in "ik"] == ["passed", "wrong"]


def test_mpi_calls_are_taken_out_however_they_are_laid_out(tmp_path):
    kept = "\f\n/*\nMPI_Abort(w, 1);\n*/\nMPI_Barrier(v); MPI_Barrier(w);\n"
    calls = "MPI_Bcast(a, 1,\n  t, 0, w); // why\nMPI_Finalize ();\n"
    sample = sample_of(tmp_path, kind="mpi-calls", source=kept + calls)
    assert (sample.input, sample.reference) == (kept, "(6, MPI_Bcast(a, 1, t, 0, w))\n(6, MPI_Finalize ())\n")


def test_a_spreadsheets_empty_cells_are_no_part_of_a_pair(tmp_path):
    [file] = write_files(tmp_path, {"s": 'void f ( ) { },,\r\n"int a , b ;",,\r\n'})
    [task] = load_tasks(f"{file},{file}", "cuda")
    assert [sample.input for sample in task.samples] == ["void f ( ) { }\n", "int a , b ;\n"]


@pytest.mark.parametrize(("references", "place"), [("a\nb\nc\nd\n", "r:4"), ("a\n\nc\n", "r:2"), ("a\nb\n", "s:3")])
def test_pair_files_must_be_aligned(tmp_path, references, place):
    one, other = write_files(tmp_path, {"s": "a\nb\nc\n", "r": references})
    with pytest.raises(InputError, match=f"/{place}: "):
        load_tasks(f"{one},{other}", "cuda")


def test_pairs_are_compiled_as_they_are(tmp_path):
    good, bad = "int f ( int a ) { return a + 1 ; }", "int g ( int a ) { return b ; }"
    one, other = write_files(tmp_path, {"in.c.txt": f"{good}\n{bad}\n", "out.txt": f"{good}\n{good}\n"})
    [row] = portwright.evaluate(f"{one},{other}", to="openmp", solver="copy").rows
    assert list(row.measures) == ["exact-match", "compiles", "bleu", "codebleu"]
    assert row.measures["compiles"].value == row.measures["exact-match"].value == 0.5


def test_an_original_that_does_not_build_is_unscored(tmp_path):
    [file] = write_files(tmp_path, {"t.jsonl": json.dumps(ROW | {"source": "int main(void) { return b; }"})})
    assert portwright.evaluate(file).rows[0].outcomes == {"unscored": 1}


def twice(body):
    return f"int twice(int x) {{ {body}; }}\n"


@pytest.fixture
def folder(tmp_path):
    settings = 'answer = "a.h"\nbuild = "gcc -I. ../main.c"\nrun = "../go.sh"\npass = "^ok$"\ntime = "took (.*)"\n'
    main = 'int seconds = 1;\n#include "a.h"\nint main(void) { __builtin_puts(twice(3) == 6 ? "ok" : "bad");'
    files = {
        "task.toml": settings.replace("\n", "\r\n").encode("utf-8-sig"),
        "main.c": main + ' __builtin_printf("took %d\\n", seconds); }\n',
        "go.sh": "#!/bin/sh\r\nexec ./a.out\r\n",
        "one/task.toml": 'prompt = "Write twice."\nreference = "expert.h"\n',
        "one/expert.h": twice("return 2 * x"),
    }
    write_files(tmp_path / "task", files)
    return tmp_path / "task"


def test_a_folder_is_judged_by_its_own_driver_in_the_sandbox(folder):
    [[sample]] = [task.samples for task in load_tasks(str(folder))]
    outcomes = {
        twice("return x + x"): "passed",
        twice("return x"): "wrong",
        twice('__builtin_puts("ok"); __builtin_trap()'): "crash",
        twice('__builtin_printf("o" "k\\n"); __builtin_exit(0)'): "remembered",
        '#include "expert.h"\n': "build",
        f'#include "{folder}/one/expert.h"\n': "build",
    }
    assert {code: scorers.score(sample, Answer(fenced("a.h", code)), 300).outcome for code in outcomes} == outcomes
    slow = Answer(fenced("a.h", twice("seconds = 4; return x + x")))
    assert scorers.time(sample, slow, 300).values == {"expert-ratio": (0.25, 1)}


def test_a_link_to_a_folder_is_followed_or_refused(folder):
    write_files(folder, {"common/b.h": "int b;"})
    (folder / "one" / "include").symlink_to("../common")
    (folder / "common" / "top").symlink_to("..")
    assert load_tasks(str(folder))[0].samples[0].files["one/include/b.h"] == b"int b;"
    (folder / "two").symlink_to(folder.parent)
    with pytest.raises(InputError, match="two: this link leads out"):
        load_tasks(str(folder))


def test_a_missing_build_tool_is_not_the_answers_fault(folder):
    with (folder / "one" / "task.toml").open("a") as file:
        file.write('build = "no-such-compiler a.h"\n')
    with pytest.raises(UndecidedError, match="no-such-compiler"):
        scorers.score(load_tasks(str(folder))[0].samples[0], Answer(fenced("a.h", "int a;")), 300)


@pytest.mark.parametrize(
    ("line", "message"), [("fail = '('", "regular expression"), ("pas = 'x'", "`pass`"), ("a = b", "TOML")]
)
def test_bad_settings_are_named_by_file_and_line(folder, line, message):
    with (folder / "one" / "task.toml").open("a") as file:
        file.write(f"{line}\n")
    with pytest.raises(InputError, match=rf"(?s)one/task.toml:3: .*{message}"):
        load_tasks(str(folder))
