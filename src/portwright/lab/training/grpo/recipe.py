"""A primer; then stages that allow ever more techniques; then the best stage's model, and the archive."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from random import Random
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import broadcast_object_list

from portwright.lab.data.rows import Row, write_rows
from portwright.lab.training.card import Card
from portwright.lab.training.grpo.archive import Archive, Elite
from portwright.lab.training.grpo.policy import PolicyStage
from portwright.lab.training.grpo.primer import primer_lessons
from portwright.lab.training.grpo.rewards import rewarded
from portwright.lab.training.grpo.settings import Settings
from portwright.lab.training.run import Run
from portwright.lab.training.selftraining.grading import Grader, open_grader, tally
from portwright.lab.training.selftraining.jobs import PASSED, Attempt
from portwright.lab.training.selftraining.own_forms import Directives
from portwright.lab.training.selftraining.pupils import Best, Pupil, load_pupil
from portwright.lab.training.selftraining.questions import Lesson, Program, Question
from portwright.source.errors import InputError

ARCHIVE = "archive.jsonl"
_CITATION = (
    "Mikasa et al., Improving HPC Code Generation Capability of LLMs via Online Reinforcement Learning with"
    " Real-Machine Benchmark Rewards, 2026."
)


def train(settings: Settings, run: Run) -> None:
    policy, parts = settings.policy, settings.policy.accumulate * run.processes
    if policy.batch % parts:
        message = f"a batch of {policy.batch} answers cannot be cut into {parts} equal parts"
        raise InputError(message, "make `policy.batch` a multiple of `policy.accumulate` times the processes")
    pupil = load_pupil(run.start or settings.model, settings.sampling)
    if pupil.is_separate:
        raise InputError("GRPO trains a decoder, and this is an encoder-decoder", "start from a decoder", run.start)
    pupil.form.require("openmp")
    with open_grader(settings.judging, run.say, active=run.is_main) as grader:
        _Course(settings, run, pupil, grader).take()


def counts(answers: Sequence[dict[str, Any]], group: int) -> dict[str, int]:
    """A group teaches only if its rewards differ."""
    groups = [answers[start : start + group] for start in range(0, len(answers), group)]
    return {
        "answers": len(answers),
        "verified": sum(each["outcome"] == PASSED for each in answers),
        "groups": len(groups),
        "groups with an advantage": sum(len({each["speedup"] for each in own}) > 1 for own in groups),
    }


class _Course:
    def __init__(self, settings: Settings, run: Run, pupil: Pupil, grader: Grader) -> None:
        self._settings, self._run, self._pupil, self._grader = settings, run, pupil, grader
        self._chance, self._widest = Random(run.seed), settings.allowed(len(settings.stages))
        wanted = {"train": settings.programs, "validation": settings.exam.validation, "test": settings.exam.test}
        self._rows = {split: self._timeable(split, count) for split, count in wanted.items()}
        if lacking := next((split for split in ("train", "validation") if not self._rows[split]), None):
            message = f"the {lacking} split has no program that can be timed, and that the model can hold"
            raise InputError(message, "give rows with a main program or a `driver`, or lower `sampling.max_tokens`")
        self._archive = Archive(list(map(self._program, self._rows["train"])))

    def _program(self, row: Row) -> Program:
        args = getattr(row, "args", self._settings.args)
        if isinstance(args, list | dict):
            raise InputError(f"the `args` of row {row.id} are not a text", 'give those of one run, such as "500 40"')
        return Program(row.source, row.language, row.driver, str(args))

    def _question(self, row: Row) -> Question:
        return Question(self._program(row), "openmp", self._widest)

    def _timeable(self, split: str, count: int) -> list[Row]:
        rows = list({row.source: row for row in self._run.rows(split, "pair", "function")}.values())
        self._chance.shuffle(rows)
        whole = (row for row in rows if row.language != "cuda" and self._program(row).has_main)
        return list(islice((row for row in whole if self._pupil.can_be_asked(self._question(row))), count))

    def _primer(self, split: str) -> list[Lesson]:
        rows = self._run.rows(split, "directive" if isinstance(self._pupil.form, Directives) else "pair")
        self._chance.shuffle(rows)
        return list(islice(primer_lessons(rows, self._widest, self._chance), self._settings.primer_pairs))

    def take(self) -> None:
        settings, run, pupil = self._settings, self._run, self._pupil
        if settings.primer.steps:
            pupil.learn(run, "primer", settings.primer, self._primer("train"), self._primer("validation"))
        before, best, totals = self._examined("test", "before"), Best(pupil), Counter[str]()
        best.offer(0, self._examined("validation", "0")["reward"])
        for number in range(1, len(settings.stages) + 1) if settings.policy.steps else ():
            score, found = self._stage(number)
            best.offer(number, score)
            totals.update(found)
        run.say(f"The model of stage {best.number} did best on validation data")
        best.restore()
        after = self._examined("test", "after")
        figures = {f"{name} {when}": x[name] for name in before for when, x in (("before", before), ("after", after))}
        self._publish(figures | {f"{name} in training": count for name, count in totals.items()})

    def _stage(self, number: int) -> tuple[float, dict[str, int]]:
        settings, run, name = self._settings, self._run, f"stage-{number}"
        offered = self._archive.questions(settings.allowed(number), settings.elites)
        # A form that cannot show an earlier port would only repeat the plain prompt.
        distinct = {(n, tuple(self._pupil.form.prompt(each))): (n, each) for n, each in reversed(offered)}
        asked = [(n, each) for n, each in reversed(distinct.values()) if self._pupil.can_be_asked(each)]
        run.say(f"{name}: {len(asked)} prompts, which allow {', '.join(settings.allowed(number))}")
        stage = PolicyStage(name, run, self._pupil, self._grader, [question for _, question in asked])
        outcome = stage.train(settings, self._score)
        answers = stage.answers(settings.policy.steps)
        self._archive.add(Elite(asked[each["question"]][0], each["code"], each["speedup"]) for each in answers)
        found = counts(answers, settings.group)
        told = ", ".join(f"{count} {what}" for what, count in found.items())
        run.say(f"{name}: {told}; {len(self._archive.elites)} ports in the archive")
        return outcome.score or 0.0, found

    def _sit(self, split: str, model: Any = None) -> dict[str, Any]:
        """With a trainer's `model`, every process must take part in writing. Only the first has the result."""
        samples = self._settings.exam.samples
        asked = [self._question(row) for row in self._rows[split] for _ in range(samples)]
        with torch.random.fork_rng():
            torch.manual_seed(self._run.seed)
            codes = self._pupil.answers(asked, greedy=samples == 1, model=model)
        if not self._run.is_main:
            return {}
        grades = rewarded(self._grader, list(map(Attempt, asked, codes)))
        scores = {"reward": fmean(x.speedup for x in grades), "verified": fmean(x.passed for x in grades)}
        return {"scores": scores, "programs": len(self._rows[split]), "outcomes": tally(grades)}

    def _score(self, model: Any) -> float:
        return float(broadcast_object_list([self._sit("validation", model)])[0]["scores"]["reward"])

    def _examined(self, split: str, when: str) -> dict[str, float]:
        if not self._rows[split]:
            return {}
        found = self._run.once(f"{split}-{when}", partial(self._sit, split))
        scores = dict(found["scores"])
        told = f"reward {scores['reward']:.3g}, verified {scores['verified']:.0%}"
        self._run.say(f"{split} {when}: {told}, on {found['programs']} programs")
        return scores

    def _publish(self, figures: dict[str, float]) -> None:
        if self._run.is_main:
            write_rows(self._run.folder / ARCHIVE, (self._row(*each) for each in self._archive.elites.items()))
        use = "`portwright port FILE --to openmp --engine model --model local:FOLDER` verifies what it writes."
        limits = "The reward is the speed-up of whole programs, on the machine and under the load of this training."
        card = Card("A model that writes OpenMP, trained by GRPO on measured speed.", use, limits, _CITATION, figures)
        self._run.publish(self._pupil.model, self._pupil.tokenizer, card)

    def _row(self, kind: tuple[int, Sequence[str]], elite: Elite) -> Row:
        kept = self._rows["train"][elite.program].model_dump(exclude={"id", "headers", "port_driver"})
        own = {"kind": "pair", "target": "openmp", "port": elite.code, "ran_on": "cpu"}
        return Row.model_validate(kept | own | {"techniques": list(kind[1]), "speedup": elite.speedup})
