import os
import signal
import time

import pytest

from portwright.run import cache, process
from portwright.run.workers import WorkerCrashed, map_isolated
from support.folders import eventually, is_alive


def test_input_output_status_and_environment(tmp_path):
    script = 'cat; echo "$GREETING $PWD" >&2; exit 3'
    outcome = process.run(["sh", "-c", script], cwd=tmp_path, env={"GREETING": "hi"}, stdin=b"\xff\r\n")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (3, b"\xff\r\n", f"hi {tmp_path}\n".encode())


@pytest.mark.parametrize(("script", "timed_out"), [("sleep 99 & echo $!; wait", True), ("sleep 99 & echo $!", False)])
@pytest.mark.parametrize("own_group", ["", "set -m; "])
def test_no_descendant_survives(script, timed_out, own_group):
    outcome = process.run(["bash", "-c", own_group + script], timeout=1 if timed_out else 60)
    assert outcome.timed_out == timed_out
    assert eventually(lambda: not is_alive(int(outcome.stdout)), 5)


def test_endless_output_is_cut_off():
    outcome = process.run(["sh", "-c", "while :; do echo on and on; done"], output_limit=1000)
    assert outcome.overflowed and not outcome.timed_out and len(outcome.stdout) == 1000


def test_a_crash_and_a_missing_program_are_outcomes():
    assert "Segmentation fault" in process.run(["sh", "-c", "kill -SEGV $$"]).describe()
    assert process.run(["/no/such/program"]).status == 127


def test_workers_survive_crashes_errors_and_hangs():
    def work(item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "hang":
            time.sleep(99)
        return 12 // item

    results = map_isolated(work, [1, "crash", 0, "hang", 2, "crash", 3], timeout=2)
    kinds = [type(result) if isinstance(result, Exception) else result for result in results]
    assert kinds == [12, WorkerCrashed, ZeroDivisionError, WorkerCrashed, 6, WorkerCrashed, 4]


def test_cache_treats_damage_as_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTWRIGHT_CACHE", str(tmp_path))
    name = cache.key("ab", "c")
    assert name != cache.key("a", "bc")
    assert cache.cached(name, lambda: "first") == cache.cached(name, lambda: "second") == "first"
    (entry,) = tmp_path.glob("values/*/*")
    entry.write_bytes(entry.read_bytes().replace(b"first", b"fixst"))
    assert cache.cached(name, lambda: "third") == "third"


def test_cache_that_cannot_be_written_only_computes(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PORTWRIGHT_CACHE", str(tmp_path / "file" / "cache"))
    assert cache.cached(cache.key(1), lambda: 5) == 5


def test_trimming_drops_the_entry_unused_for_longest(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTWRIGHT_CACHE", str(tmp_path))
    cache.store(cache.key("old"), bytes(1000))
    os.utime(next(tmp_path.glob("values/*/*")), (0, 0))
    cache.store(cache.key("new"), bytes(1000))
    cache.trim(1500)
    assert (cache.load(cache.key("old")), cache.load(cache.key("new"))) == (None, bytes(1000))
