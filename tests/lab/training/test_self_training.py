"""MuPa and GRPO: what is paid, what is learnt from, and a short run of each. The tests share their programs, so that
each answer is verified once."""

import json
from dataclasses import replace
from random import Random

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from portwright.engines.model.decoder_tasks import MARKS, directive_question
from portwright.engines.model.tokompiler import hide
from portwright.engines.model.tokompiler.tokenizer import train_tokenizer
from portwright.lab.data.generation.drivers import Argument, Caller, driver
from portwright.lab.data.rows import Row, read_rows, write_rows
from portwright.lab.training.batches import IGNORED
from portwright.lab.training.config import read_settings
from portwright.lab.training.grpo.archive import Archive, Elite
from portwright.lab.training.grpo.primer import primer_lessons
from portwright.lab.training.grpo.recipe import counts
from portwright.lab.training.grpo.rewards import rewarded
from portwright.lab.training.grpo.techniques import TECHNIQUES, techniques_of
from portwright.lab.training.mupa import lessons
from portwright.lab.training.mupa.seeds import seed_inputs
from portwright.lab.training.selftraining.forms import Prose
from portwright.lab.training.selftraining.grading import Grader, open_grader
from portwright.lab.training.selftraining.inputs import read_inputs
from portwright.lab.training.selftraining.jobs import Attempt, Grade
from portwright.lab.training.selftraining.nests import main_nest
from portwright.lab.training.selftraining.pupils import load_pupil
from portwright.lab.training.selftraining.questions import Program, Question
from portwright.lab.training.selftraining.settings import Judging, Sampling
from portwright.lab.training.session import train
from portwright.source.errors import InputError

LOOP = "for (int i = 0; i < n; i++) s += x[i] * x[i];"
SERIAL = f"long squares(int n, const int *x) {{\n  long s = 0;\n  {LOOP}\n  return s;\n}}\n"
DRIVER = """#include <stdio.h>
#include <stdlib.h>
long squares(int n, const int *x);
int main(int argc, char **argv) {
  int n = atoi(argv[1]), *x = malloc(n * sizeof *x);
  for (int i = 0; i < n; i++) x[i] = i % 7;
  printf("%ld\\n", squares(n, x));
  free(x);
}
"""
REDUCES = "#pragma omp parallel for reduction(+ : s)"
FUNCTION, WHOLE = Program(SERIAL, "c"), Program(SERIAL, "c", DRIVER, "2000")
INPUTS = ("n=3 x=1,2", "n=17 x=-9..9")


def port(directive, before=""):
    return SERIAL.replace("  for", f"{before}  {directive}\n  for")


RIGHT = port(REDUCES)


@pytest.fixture(scope="module")
def grader():
    with open_grader(Judging(timeout=300, workers=1), print) as opened:
        yield opened


def paid(grader, code, allowed=TECHNIQUES):
    [grade] = rewarded(grader, [Attempt(Question(WHOLE, "openmp", allowed), code)])
    return grade


@pytest.mark.slow
def test_a_right_answer_earns_its_speedup(grader):
    grade = paid(grader, RIGHT, ("threads",))
    assert grade.passed, grade
    assert grade.speedup > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        pytest.param(RIGHT.replace("i = 0", "i = 2"), "wrong", id="wrong"),
        pytest.param(
            RIGHT.replace("s = 0;", "s = 0; static volatile int t;").replace("s += ", "t = 1, s += "),
            "race",
            id="racy, with the right output",
        ),
        pytest.param(port(f"{REDUCES} num_threads(1)"), "off-target", id="on one thread"),
        pytest.param(RIGHT.replace("return s;", "return t;"), "build", id="broken"),
    ],
)
def test_a_faulty_answer_earns_nothing(grader, code, outcome):
    grade = paid(grader, code)
    assert (grade.outcome, grade.speedup) == (outcome, 0), grade


@pytest.mark.slow
def test_a_fault_between_a_generated_drivers_samples_earns_nothing(grader):
    head, loop = "void grow(int n, double *a)", "for (int i = 0; i < n; i++) a[i] = a[i] * a[i] / 9 + 1;"
    arguments = Argument("n_", "int", "n"), Argument("a_", "double", length="n", written=True)
    program = Program(f"{head} {{\n{loop}\n}}\n", "c", driver([Caller("grow", head, arguments, "", 1)]), "50000 40")
    right = program.text.replace("for", "#pragma omp parallel for\nfor")
    codes = right, right.replace("i++) ", "i++) if (i != 101) ")
    grades = rewarded(grader, [Attempt(Question(program, "openmp", TECHNIQUES), code) for code in codes])
    assert [(grade.outcome, grade.speedup > 0) for grade in grades] == [("passed", True), ("wrong", False)], grades


class Counting:
    def __init__(self):
        self.batches = []

    def run(self, jobs):
        self.batches.append([job.alone for job in jobs])
        return ((index, Grade("passed", speedup=1.5 * job.alone)) for index, job in enumerate(jobs))


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("", "no-code"),
        (SERIAL, "off-target"),
        (port(f"// {REDUCES}"), "off-target"),
        (f'__attribute__((no_sanitize("thread")))\n{RIGHT}', "forbidden"),
        (f'#define J(a, b) a##b\n__attribute__((J(no_, sanitize)("thread")))\n{RIGHT}', "forbidden"),
        (port(REDUCES, '  system("cat driver.c");\n'), "forbidden"),
        (port(f"{REDUCES} schedule(guided)"), "not-allowed"),
    ],
)
def test_text_alone_can_earn_nothing(code, outcome):
    executor = Counting()
    grade = paid(Grader(executor, 1, print), code, ("threads",))
    assert (grade.outcome, grade.speedup, executor.batches) == (outcome, 0, [])


def test_alike_answers_are_verified_once_and_timed_alone():
    executor, question = Counting(), Question(Program("void f(void) {}", "c"), "openmp")
    attempts = [Attempt(question, f"#pragma omp for // {number % 2}") for number in range(5)]
    grader = Grader(executor, 1, print)
    for _ in range(2):
        assert [grade.speedup for grade in grader.grades(attempts, timed=True)] == [1.5] * 5
    assert executor.batches == [[False, False], [True, True]]
    Grader(executor, 1, print).grades(attempts, timed=True)
    assert executor.batches[2:] == [[True, True]]


def test_an_answer_that_cannot_be_judged_earns_nothing():
    class Broken:
        def run(self, jobs):
            return [(0, OSError("no room"))]

    said = []
    grade = paid(Grader(Broken(), 2, said.append), RIGHT)
    assert (grade.outcome, grade.speedup) == ("unscored", 0)
    assert "no room" in said[0]


@pytest.mark.parametrize(
    ("code", "used"),
    [
        (RIGHT, ("threads",)),
        (port("#pragma omp parallel for private(simd, task)"), ("threads",)),
        (
            port("#pragma omp parallel for simd \\\n collapse(2) schedule(static)"),
            ("threads", "schedule", "collapse", "simd"),
        ),
        (port("#pragma omp taskloop"), ("tasks",)),
        (port(REDUCES, "  __builtin_prefetch(x);\n"), ("threads", "restructuring", "intrinsics")),
    ],
)
def test_techniques(code, used):
    assert techniques_of(FUNCTION, code) == used


def test_stages_widen_and_prompts_show_the_best_of_each_kind():
    settings = read_settings("grpo")
    assert [settings.allowed(n) for n in (1, 2)] == [("threads",), ("threads", "schedule")]
    guided, dynamic = (port(f"{REDUCES} schedule({kind})") for kind in ("guided", "dynamic"))
    archive = Archive([FUNCTION])
    archive.add([Elite(0, dynamic, 0.5), Elite(0, guided, 1.7), Elite(0, RIGHT, 1.2), Elite(0, dynamic, 1.6)])
    archive.add([Elite(0, port("#pragma omp parallel for simd"), 0)])
    allowed = settings.allowed(3)
    assert archive.questions(allowed, 3) == [(0, Question(FUNCTION, "openmp", allowed, x)) for x in ("", guided, RIGHT)]


def test_the_primer_uses_only_what_its_prompts_allow():
    rows = [Row(kind="directive", language="c", source=LOOP, directive=each) for each in (REDUCES, "")] * 60
    made = list(primer_lessons(rows, ("threads", "schedule", "collapse", "simd"), Random(0)))
    kinds = [techniques_of(question.program, answer) for question, answer in made]
    assert len(made) == 60
    assert all(set(kind) <= set(question.allowed) for kind, (question, _) in zip(kinds, made, strict=True))
    assert set(kinds) == {("threads", *more) for more in ((), ("schedule",), ("simd",), ("schedule", "simd"))}


def test_a_group_has_an_advantage_only_if_its_rewards_differ():
    answers = [{"speedup": x, "outcome": "passed" if x else "wrong"} for x in (0, 0, 1.5, 1.5, 0, 1.5)]
    assert counts(answers, 2) == {"answers": 6, "verified": 3, "groups": 3, "groups with an advantage": 1}


@pytest.mark.parametrize(
    ("before", "nest", "after"),
    [
        ("void f() { for (;;) g(); ", "for (i = 0; i < n; i++) if (a) for (;;) { b(';'); } else c();", " d(); }"),
        ("int main() { for (;;) for (;;); }\nvoid f() { /* for (x) */ ", "for (;;) { a; }", " }"),
        ("subroutine f()\n  do k = 1, 2\n  end do\n  ", "do j = 1, n\n  do i = 1, n\n  enddo\n  end do", "\nend\n"),
    ],
)
def test_the_main_nest(before, nest, after):
    assert main_nest(before + nest + after, "subroutine" in before) == (len(before), len(before + nest))


@pytest.mark.parametrize(
    ("recipe", "setting", "told"),
    [("grpo", "policy.batch=7", "multiple of `group`"), ("grpo", 'stages=[["simd"]]', "must allow `threads`")],
)
def test_a_bad_setting_is_named(recipe, setting, told):
    with pytest.raises(InputError, match=told):
        read_settings(recipe, overrides=[setting])


def test_the_published_sizes_are_whole():
    assert (read_settings("mupa", "published").rounds, read_settings("mupa", "published").inputs) == (4, 5)
    assert read_settings("grpo", "published").allowed(5) == TECHNIQUES


def test_a_tester_can_name_no_file_and_no_huge_size():
    text = "Here:\n n = 3  x=1, 2\nn=3 x=1,2\nx=/etc/a.npy\nn=9999999\nn=4 p=permutation\nn=5 k=0..n-1\nn=6\n"
    assert read_inputs(text, 2) == ("n=3 x=1,2", "n=5 k=0..n-1")


def test_seed_inputs_follow_the_heading():
    text = "__global__ void k(int z) {}\nvoid f(const int *p, size_t n,\n double a, const float *__restrict__ x) {}"
    lines = read_inputs(seed_inputs(Program(text, "cuda"), 5, Random(0)), 9)
    assert [[word.partition("=")[0] for word in line.split()] for line in lines] == [["n", "a", "x"]] * 5


def test_accepted_pairs_teach_both_models_in_reverse():
    parallel, renamed = Program(RIGHT, "c"), SERIAL.replace("x", "y")
    forth = Attempt(Question(FUNCTION, "openmp"), RIGHT, INPUTS)
    found = lessons.reversed_lessons([forth, Attempt(Question(parallel, "serial"), renamed, INPUTS)], "openmp")
    assert found.translator == [
        (Question(parallel, "serial"), SERIAL),
        (Question(Program(renamed, "c"), "openmp"), RIGHT),
    ]
    assert found.tester == [(Question(parallel, "inputs"), "n=3 x=1,2\nn=17 x=-9..9\n")]


def test_a_round_sees_one_side_of_a_pair_and_the_next_goes_on():
    pairs = [(Program(f"s{n}", "cpp"), Program(f"p{n}", "cuda")) for n in range(6)]
    questions = lessons.unpaired(pairs, [], "cuda")
    rounds = [[each.program.text for each in lessons.of_round(questions, n, 4)] for n in (1, 2)]
    assert rounds == [["s0", "s2", "p1", "p3"], ["s4", "s0", "p5", "p1"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "inputs", "outcome"),
    [
        (RIGHT, ("n=3", "x=1,2"), "invalid-inputs"),
        (RIGHT.replace("return s", "return s + (n == 777)"), ("n=3", "n=777"), "disagrees"),
        (RIGHT.replace("i = 0", "i = n > 20"), INPUTS, "wrong"),
    ],
)
def test_a_pair_needs_both_the_tester_and_the_verifier(grader, code, inputs, outcome):
    [grade] = grader.grades([Attempt(Question(FUNCTION, "openmp"), code, inputs)])
    assert grade.outcome == outcome, grade


def test_a_held_out_answer_with_the_known_tokens_is_not_built():
    executor, question = Counting(), Question(FUNCTION, "openmp")
    codes = RIGHT.replace(" = ", "="), RIGHT.replace("reduction", "\nreduction")
    grades = Grader(executor, 3, print).grades([Attempt(question, code, known=RIGHT) for code in codes])
    assert ([grade.detail for grade in grades], executor.batches) == (
        ["it is the data set's own answer", ""],
        [[False]],
    )


def test_the_known_tokens_without_their_header_are_built():
    ours, other = '#include "portwright.h"\n', "#include <math.h>\n"
    codes = f"{ours}{other}{RIGHT}", f"{other}{RIGHT}", f"{other}{RIGHT}{ours}"
    attempts = [Attempt(Question(FUNCTION, "openmp"), code, known=f"{other}\n{ours}{RIGHT}") for code in codes]
    assert [bool(grade.detail) for grade in Grader(Counting(), 4, print).grades(attempts)] == [True, False, False]


@pytest.mark.slow
def test_serial_code_that_does_not_build_fails(grader):
    [grade] = grader.grades([Attempt(Question(Program(RIGHT, "c"), "serial"), SERIAL.replace("s;", "t;"), INPUTS)])
    assert grade.outcome == "build", grade


def saved(folder, tokenizer, manner=None, *, separate=False):
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "vocab_size": len(tokenizer)}
    if separate:
        config = transformers.T5Config(d_model=8, d_kv=4, d_ff=8, num_layers=1, decoder_start_token_id=1, **ids)
        model = transformers.T5ForConditionalGeneration(config)
    else:
        shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape, **ids))
    if manner:
        model.config.portwright = manner
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def general(tmp_path_factory):
    """An ordinary chat checkpoint, with a token for each line that these tests use."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split("\n", "merged_with_previous"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    backend.decoder = decoders.ByteLevel()
    special, alphabet = ["<pad>", "<s>", "</s>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    form = Prose(None, transformers.PreTrainedModel(transformers.PreTrainedConfig()), 2)
    turns = (form._turns(Question(Program(RIGHT, "c"), task)) for task in ("openmp", "serial", "inputs"))
    texts = [f"{each[-1]['content']}\n" for each in turns] + [seed_inputs(FUNCTION, 8, Random(0))]
    backend.train_from_iterator(texts, trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>")
    tokenizer.chat_template = "{{ messages[-1].content }}\n<s>"
    return saved(tmp_path_factory.mktemp("general"), tokenizer)


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    asked = directive_question(LOOP, False)
    texts = [asked.prompt, asked.hidden_links(["parallel for", "reduction(+:s)"])]
    tokenizer = train_tokenizer(texts, 8, 400, MARKS, phrases=True, least=1)
    return saved(tmp_path_factory.mktemp("decoder"), tokenizer, {"kind": "decoder"})


def test_a_decoder_learns_only_the_answer(general):
    pupil, question = load_pupil(general, Sampling(), 2), Question(FUNCTION, "openmp", ("threads", "simd"), RIGHT)
    long, short = pupil.examples([(question, RIGHT), (Question(FUNCTION, "inputs"), "n=1\n")])
    prompt = pupil.tokenizer.decode(long.prompt)
    assert SERIAL in prompt and RIGHT in prompt and prompt.endswith("these: threads, simd.\n<s>")
    assert pupil.tokenizer.decode(long.answer) == f"program.c\n```c\n{RIGHT}```</s>"
    assert (pupil.read(question, [*long.answer, 0]), pupil.read(question, long.answer[:-1])) == (RIGHT, "")
    batch = {name: each.tolist()[1] for name, each in pupil.batch([long, short]).items()}
    used, spare = len(short.prompt + short.answer), len(long.prompt + long.answer) - len(short.prompt + short.answer)
    assert batch == {
        "input_ids": short.prompt + short.answer + [0] * spare,
        "attention_mask": [1] * used + [0] * spare,
        "labels": [IGNORED] * len(short.prompt) + short.answer + [IGNORED] * spare,
    }


def test_a_translator_is_asked_in_its_own_form(tmp_path):
    kernel = "__global__ void k(float *y) { y[0] = 1; }\nvoid f(int n, float *y) { k<<<1, 1>>>(y); }"
    serial = Program("#include <math.h>\nvoid f(int n, float *y) { y[0] = 1; }\n", "cpp")
    tokenizer = train_tokenizer([hide(kernel, "cuda")[0]], 8, 300, ["<cpp>", "<cuda>"])
    manner = {"translates": [["cpp", "cuda"], ["cuda", "cpp"]], "numbers": 8}
    pupil = load_pupil(saved(tmp_path, tokenizer, manner, separate=True), Sampling(max_tokens=3))
    asked, tested = Question(serial, "cuda"), Question(serial, "inputs")
    ported, inputs = pupil.examples([(asked, kernel), (tested, "n=3 y=-1..1\nn=17\n")])
    assert tokenizer.decode(ported.prompt) == hide(serial.text.partition("\n")[2].strip(), "cpp")[0] + "</s>"
    batch = {name: each.tolist()[0] for name, each in pupil.batch([ported]).items()}
    assert batch["decoder_input_ids"] == [tokenizer.convert_tokens_to_ids("<cuda>"), *ported.answer[:-1]]
    assert (batch["input_ids"], batch["labels"]) == (ported.prompt, ported.answer)
    assert "".join(pupil.read(asked, ported.answer).split()) == "".join(f"#include <math.h>{kernel}".split())
    assert read_inputs(pupil.read(tested, inputs.answer), 5) == ("n=3 y=-1..1", "n=17")
    seen = []
    pupil.model.register_forward_pre_hook(lambda _, __, x: seen.append(x["decoder_input_ids"]), with_kwargs=True)
    assert pupil.answers([asked, tested], greedy=True) == ["", ""]
    assert seen[0].tolist() == [[tokenizer.convert_tokens_to_ids(each)] for each in ("<cuda>", "<cpp>")]
    with pytest.raises(InputError, match="encoder-decoder"):
        train("grpo", output=tmp_path.with_name("refused"), start=tmp_path)


def test_a_model_of_directives_is_asked_about_the_loop(decoder):
    pupil, question = load_pupil(decoder, Sampling()), Question(WHOLE, "openmp", ("threads", "simd"))
    [example] = pupil.examples([(question, RIGHT), (question, RIGHT.replace("i++", "++i"))])
    assert pupil.tokenizer.decode(example.prompt) == " simd" + directive_question(LOOP, False).prompt
    assert pupil.read(question, example.answer).replace(" ", "") == RIGHT.replace(" ", "")
    assert not pupil.can_be_asked(replace(question, program=Program("int main() {}", "c")))


class Killed(Exception):
    pass


def killed_and_resumed(recipe, folder, rows, start, overrides, at):
    """Returns the report, and what the second run said."""
    for split, own in rows.items():
        write_rows(folder / "data" / f"{split}.jsonl", own)

    def kill(text):
        if text.startswith(at):
            raise Killed

    given = {"output": folder / "out", "data": folder / "data", "start": start}
    given["overrides"], said = [*overrides.split(), "judging.timeout=300", "judging.workers=1"], []
    with pytest.raises(Killed):
        train(recipe, **given, progress=kill)
    return train(recipe, **given, progress=said.append), said


@pytest.mark.slow
def test_grpo_learns_to_avoid_a_race(tmp_path, decoder):
    loops = [Row(kind="directive", source=LOOP, directive=x) for x in (REDUCES, *["#pragma omp parallel for"] * 2)]
    rows = [*loops, Row(kind="function", language="c", source=SERIAL, driver=DRIVER, port_driver="x", args="2000")]
    overrides = """stages=[["threads"],[]] group=8 kl=0.001 sampling.temperature=0.5 sampling.max_tokens=16
        primer.steps=80 primer.batch=3 primer.learning_rate=0.02
        policy.steps=4 policy.batch=16 policy.check_every=2 policy.learning_rate=0.002"""
    splits = dict.fromkeys(("train", "validation", "test"), rows)
    report, said = killed_and_resumed("grpo", tmp_path, splits, decoder, overrides, "stage-2: step 2")
    assert "stage-1: already trained" in said and "stage-2: resuming after step 2" in said
    figures = report.figures
    assert (figures["verified before"], figures["reward before"], figures["verified after"]) == (0, 0, 1), said
    assert (figures["answers in training"], figures["groups in training"]) == (128, 16)
    assert 0 < figures["verified in training"] < 128 and figures["groups with an advantage in training"] > 0
    [kept] = read_rows(report.folder / "archive.jsonl")
    assert (kept.port.replace(" ", ""), kept.techniques) == (RIGHT.replace(" ", ""), ["threads"])
    assert not kept.port_driver


@pytest.mark.slow
def test_mupa_learns_from_what_both_accept(tmp_path, general):
    pair = Row(language="c", target="openmp", source=SERIAL, port=RIGHT)
    overrides = """target=openmp rounds=1 programs=2 inputs=1 primer_pairs=20 exam.validation=1
        sampling.temperature=0.1 sampling.max_tokens=40 primer.steps=80 primer.batch=4 primer.learning_rate=0.02
        tester_primer.steps=80 tester_primer.batch=8 tester_primer.learning_rate=0.02 tester_primer.check_every=80
        translator.steps=1 tester.steps=1"""
    splits = {"train": [pair] * 22, "validation": [pair]}
    report, said = killed_and_resumed("mupa", tmp_path, splits, general, overrides, "round 1: 2 passed")
    answers = json.loads((report.folder / "stages" / "round-1.json").read_text())["answers"]
    assert [(each["code"], len(each["inputs"])) for each in answers] == [(RIGHT, 1), (SERIAL, 1)]
    assert (report.figures, report.steps["translator-1"], report.steps["tester-1"]) == ({"accepted pairs": 2}, 1, 1)
    assert "validation 1: to parallel 100%, translator 100%, tester 100%, on 1 programs" in said
    assert all((report.folder / part / "model.safetensors").is_file() for part in ("", "tester"))
