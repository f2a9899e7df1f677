import re
from pathlib import Path

import pytest

from portwright.run.cuda import gpu_compiler
from portwright.run.project import Case, Recipe, open_project
from portwright.source.errors import InputError
from portwright.source.options import Options
from portwright.verify.cuda import REMEDIES, examine, order_env, ran_on

PROGRAMS = Path(__file__).parent / "cuda"
DOCUMENTED = Path(__file__).parents[1] / "runtime" / "cuda" / "documented.cu"


def line_of(text):
    return next(n for n, line in enumerate((PROGRAMS / "sound.cu").read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return open_project([PROGRAMS / "sound.cu"], Options(), tmp_path_factory.mktemp("sound"))


@pytest.fixture(scope="module")
def unchecked(sound):
    return sound.build(recipe=Recipe(cuda="emulator"))


def test_each_planted_fault_is_found_on_its_line_and_nothing_else(tmp_path):
    file = PROGRAMS / "planted.cu"
    lines = enumerate(file.read_text().splitlines(), 1)
    planted = {(number, found[1]) for number, line in lines if (found := re.search(r"// ([a-z-]+)$", line))}
    examination = examine(open_project([file], Options(), tmp_path))
    places = {(line, f.code) for f in examination.findings for line in (f.line, f.other_line) if line}
    assert places == planted
    assert {code for _, code in planted} == set(REMEDIES)
    assert {fault.file for fault in examination.findings} == {"planted.cu"}
    messages = "\n".join(fault.message for fault in examination.findings)
    assert "(32, 0, 0) of block (0, 0, 0) in `past_the_end` writes byte 128 of a device allocation (128" in messages
    assert "writes byte 128 of shared `left` (128 bytes)" in messages
    assert not examination.undecided


def test_documented_values_hold_in_every_order_with_no_alarm(tmp_path):
    project = open_project([DOCUMENTED], Options(flags=("-O1",)), tmp_path)
    build = project.build(recipe=Recipe(cuda="checker"))
    for order in range(4):
        assert build.run(Case(("misuse",)), order_env(order)).stdout == b"0 failures\n"
    examination = examine(project)
    assert (examination.findings, examination.undecided, examination.sampled) == ((), "", "")


def test_sound_idioms_raise_no_alarm_and_traffic_is_counted(sound, unchecked):
    examination = examine(sound)
    assert (examination.findings, examination.undecided) == ((), "")
    assert (examination.launches, examination.bytes_to_device, examination.bytes_to_host) == (11, 12, 16)
    assert [note.split(": ")[0] for note in examination.notes] == [f"sound.cu:{line_of('+= seen')}"]
    assert {unchecked.run(Case(), order_env(order)).stdout for order in range(3)} == {b"2016 1 1 120\n"}


def test_the_order_of_threads_and_blocks_varies(unchecked):
    tickets = [unchecked.run(Case(("order",)), order_env(order)).stdout for order in (0, 1, 2, 3, 3)]
    assert tickets[:2] == [b"01234567", b"76543210"]
    assert len(set(tickets)) == 4


def test_a_large_grid_is_sampled_with_its_last_block(sound):
    examination = examine(sound, cases=[Case(("large",))])
    assert re.match(r"the search for races was sampled: \d+ of 255 blocks", examination.sampled)
    assert {(fault.code, fault.line) for fault in examination.findings} == {("global-race", line_of("own / 2 * 2"))}


def test_a_block_that_waits_for_an_earlier_one_is_no_fault(sound):
    examination = examine(sound, cases=[Case(("wait",))])
    assert (examination.findings, examination.undecided) == ((), "")
    assert "ascending order" in examination.notes[0]


def test_a_null_pointer_is_reported_before_the_run_ends(sound):
    examination = examine(sound, cases=[Case(("null",))])
    assert [(fault.code, fault.line) for fault in examination.findings] == [("out-of-bounds", line_of("*nothing = 1"))]
    assert "belongs to nothing" in examination.undecided


def test_the_host_never_runs_text_that_was_chosen_for_the_device(sound, unchecked):
    with pytest.raises(InputError, match=rf"sound.cu:{line_of('#ifdef __CUDA_ARCH__')}: .*__CUDA_ARCH__"):
        examine(sound, cases=[Case(("arch",))])
    assert b"__CUDA_ARCH__" in unchecked.run(Case(("arch",))).stderr


@pytest.mark.skipif(not gpu_compiler(), reason="no GPU")
def test_a_gpu_is_used_and_gives_the_documented_values_too(tmp_path):
    project = open_project([DOCUMENTED], Options(flags=("-std=c++17",)), tmp_path)
    assert ran_on(project) == "gpu"
    assert project.build().run(Case()).stdout == b"0 failures\n"
