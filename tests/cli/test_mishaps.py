"""Signals, full disks, read-only folders, a damaged cache and second runs lose nothing and leave nothing."""

import hashlib
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

import portwright
from portwright.porting import delivery
from portwright.run import cache, process, writing
from portwright.run.locks import locked
from portwright.run.project import Case, open_project
from portwright.run.scratch import scratch_folder
from portwright.run.workers import map_isolated
from portwright.source.options import Options
from portwright.verify.devices import find_device
from support.command import COMMAND
from support.folders import contents, eventually, is_alive, write_files

PROGRAM = """#include <stdio.h>
int a[200000];
int main(void) {
  for (int i = 0; i < 200000; i++) a[i] = i % 7 * i;
  printf("%d\\n", a[199999]);
}
"""
# As a compiler does, it makes a temporary file. As MPI does, it starts a process in a session of its own.
STUCK = 'mktemp >/dev/null; setsid sleep 99 & echo $! $$ > "$NOTE.new"; mv "$NOTE.new" "$NOTE"; wait'
QUICKLY = "--to openmp --keep all --directives-only --budget 0"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("NOTE", str(tmp_path / "note"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def is_cleared(temporary):
    pids = Path(os.environ["NOTE"]).read_text().split()
    return eventually(lambda: not any(map(is_alive, pids)), 20) and not list(temporary.iterdir())


def mounted(folder, mounts, script):
    """Runs `script` with these mounts over the machine's own. `$P` is the command."""
    argv = ["bwrap", "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", script]
    done = subprocess.run(
        argv, cwd=folder, env={**os.environ, "P": shlex.join(COMMAND)}, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr
    return done


@pytest.mark.parametrize(("number", "build"), [(signal.SIGINT, []), (signal.SIGHUP, ["--build", "gcc -c a.c"])])
def test_signal_while_compiling(tmp_path, temporary, number, build):
    compiler = f'#!/bin/sh\ncase "$*" in *" -c "*) {STUCK};; esac\nexec {shutil.which("gcc")} "$@"\n'
    write_files(tmp_path, {"bin/gcc": compiler, "src/a.c": PROGRAM})
    with subprocess.Popen(
        [*COMMAND, "verify", "a.c", "a.c", *build],
        cwd=tmp_path / "src",
        env={**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PORTWRIGHT_PROGRESS": "0"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as command:
        assert eventually((tmp_path / "note").exists)
        command.send_signal(number)
        assert (command.communicate(timeout=60)[1], command.returncode) == (b"", 128 + number)
    assert is_cleared(temporary) and contents(tmp_path / "src") == {"a.c": PROGRAM.encode()}


def test_signal_while_workers_of_workers_run(temporary):
    def inner(_):
        tempfile.mkdtemp()
        process.run(["sh", "-c", STUCK])

    def interrupt():
        eventually(Path(os.environ["NOTE"]).exists)
        os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(SystemExit, match="143"), process.stopping_on_signals():
        threading.Thread(target=interrupt).start()
        map_isolated(lambda _: map_isolated(inner, [1]), [1])
    assert is_cleared(temporary)


def test_signal_between_two_renames_changes_both_files(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.c": "old", "b.c": "old", "a.f": "old"})
    rename = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *names: (rename(*names), signal.raise_signal(signal.SIGTERM)))
    with pytest.raises(SystemExit), process.stopping_on_signals():
        writing.write_all({tmp_path / "a.c": b"new", tmp_path / "b.c": b"new"}, [tmp_path / "a.f"])
    assert contents(tmp_path) == {"a.c": b"new", "b.c": b"new"}


@pytest.mark.slow
def test_crash_on_the_offload_device_leaves_no_file(tmp_path):
    text = r"""#include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(void) {
      char command[40];
      #pragma omp target
      ;
      sprintf(command, "cat /proc/%d/maps; echo %d", getpid(), getpid());
      system(command);
      abort();
    }"""
    project = open_project([write_files(tmp_path / "src", {"a.c": text})], Options(), tmp_path / "scratch")
    device = find_device(project)
    maps = project.build(recipe=device.recipe).run(Case(), device.env).stdout.decode()
    assert "device image" in maps and "/tmp/tmpfile_" not in maps
    assert not list(Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_{maps.split()[-1]}_*"))


@pytest.mark.slow
def test_output_cut_off_by_a_full_disk_does_not_agree(tmp_path):
    text = '#include <stdio.h>\nint main(void) { for (int i = 0; i < 3000000; i++) puts("same"); puts("%s"); }\n'
    write_files(tmp_path, {"a.c": text % "one", "b.c": text % "two"})
    done = mounted(
        tmp_path, ["--size", 4 << 20, "--tmpfs", "/mnt"], "TMPDIR=/mnt $P verify a.c b.c; echo $?; ls -A /mnt"
    )
    assert done.stdout == "2\n" and "No space left on device" in done.stderr and "TMPDIR" in done.stderr


@pytest.mark.parametrize(("build", "name"), [(None, "noexec"), ("cc a.c", "noexec"), ("cc a.c", "a:colon")])
def test_unfit_temporary_folder_is_not_blamed_on_the_program(tmp_path, monkeypatch, build, name):
    source = write_files(tmp_path / "src", {"a.c": PROGRAM})
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    if name == "noexec":
        disk = os.statvfs(tmp_path)
        monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((*disk[:8], os.ST_NOEXEC, disk.f_namemax)))
    assert portwright.analyze(source).loops
    with pytest.raises(portwright.InputError, match=f"(?s)temporary folder.*{name[2:]}.*set TMPDIR"):
        portwright.port(source, to="openmp", build=build)


def test_full_disk_changes_no_file(tmp_path):
    code = "from portwright.run.writing import *; write_all({Path('a.c'): b'new', Path('b.c'): bytes(99999)})"
    script = f'cd /mnt; echo old | tee a.c > b.c; {sys.executable} -c "{code}" 2>&1 | tail -1; ls -A; cat *'
    complaint, *rest = mounted(tmp_path, ["--size", 65536, "--tmpfs", "/mnt"], script).stdout.splitlines()[-5:]
    assert rest == ["a.c", "b.c", "old", "old"] and "remedy" in complaint


@pytest.mark.slow
def test_read_only_sources_with_a_full_cache(tmp_path):
    source = write_files(tmp_path / "src", {"a.c": PROGRAM})
    mounts = ["--ro-bind", source, source, "--size", 4096, "--tmpfs", "/mnt"]
    script = "; ".join(
        f"$P port a.c {QUICKLY} {words} >/dev/null; echo $?" for words in ("--in-place", "-o out", "-o ../out")
    )
    done = mounted(source, mounts, f"export PORTWRIGHT_CACHE=/mnt; {script}")
    assert done.stdout.split() == ["2", "2", "0"]
    assert "this folder is read-only" in done.stderr and "out: cannot be written: Read-only" in done.stderr
    assert b"#pragma omp" in (tmp_path / "out/a.c").read_bytes()


@pytest.mark.parametrize("damage", ["truncated", "garbage", "swapped", "folders"])
def test_damaged_cache_changes_no_answer(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("PORTWRIGHT_CACHE", str(tmp_path / "cache"))
    write_files(tmp_path, {"a.c": PROGRAM, "b.c": PROGRAM.replace("i % 7 * i", "a[i / 2] + 1")})

    def verdicts():
        return [portwright.analyze(tmp_path / name).loops[0].verdict for name in ("a.c", "b.c")]

    assert verdicts() == ["parallel", "serial"]
    entries = sorted(tmp_path.glob("cache/values/*/*"), key=lambda entry: entry.stat().st_size)
    stored = [entry.read_bytes() for entry in entries]
    for number, entry in enumerate(entries):
        entry.unlink()
        if damage == "folders":
            entry.mkdir()
        else:
            other = stored[(number ^ 1) % len(stored)]
            entry.write_bytes({"truncated": stored[number][:-9], "garbage": b"\x80\x05junk", "swapped": other}[damage])
    assert verdicts() == ["parallel", "serial"]


def test_entry_of_the_first_release_still_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTWRIGHT_CACHE", str(tmp_path))
    name, data = cache.key("answer"), pickle.dumps("paid for")
    write_files(tmp_path, {f"values/{name[:2]}/{name[2:]}": hashlib.sha256(data).digest() + data})
    assert cache.load(name) == "paid for"


def test_second_run_into_one_output_folder_is_refused(tmp_path):
    source = write_files(tmp_path / "src", {"a.c": PROGRAM})

    def second_run(_message):
        with pytest.raises(portwright.InputError, match="another run is writing"):
            portwright.port(source, to="openmp", output=tmp_path / "out")
        raise KeyboardInterrupt

    for _ in range(2):  # the lock ends with its run
        with pytest.raises(KeyboardInterrupt):
            portwright.port(source, to="openmp", output=tmp_path / "out", progress=second_run)
    assert list(contents(tmp_path / "out")) == ["portwright-report.json"]


def test_of_two_runs_in_place_one_writes(tmp_path, monkeypatch):
    source = write_files(tmp_path / "src", {"a.c": PROGRAM})
    project = open_project([source], Options(), tmp_path / "scratch")
    outcomes = []

    def second():
        try:
            delivery.write_in_place(project, {Path("a.c"): b"second"})
        except portwright.InputError as error:
            outcomes.append(error.message)

    def write_after_the_second_has_begun(*arguments):
        monkeypatch.undo()
        other.start()
        other.join(0.3)
        writing.write_all(*arguments)

    other = threading.Thread(target=second)
    monkeypatch.setattr(delivery, "write_all", write_after_the_second_has_begun)
    delivery.write_in_place(project, {Path("a.c"): b"first"})
    other.join()
    assert contents(source) == {"a.c": b"first"}
    assert outcomes == ["it changed while the port was being made; nothing was written"]


KILLED = """
import os, signal, sys, time
from pathlib import Path
from portwright.run.locks import locked
from portwright.run.scratch import scratch_folder
from portwright.run.workers import map_isolated

def outlive(parent):
    Path(os.environ["NOTE"]).write_text(str(os.getpid()))
    os.kill(parent, signal.SIGKILL)
    time.sleep(99)

with locked(Path(sys.argv[1])), scratch_folder() as scratch:
    (scratch / "a.out").touch()
    map_isolated(outlive, [os.getpid()])
"""


def test_next_run_clears_up_after_sigkill_though_a_worker_lives_on(tmp_path, temporary):
    source = write_files(tmp_path / "src", {"a.c": PROGRAM})
    write_files(temporary, {"portwright-0.1.0/setup.cfg": "", "portwright-00000000-of_other/a.out": ""})
    with scratch_folder():
        kept = set(temporary.iterdir())
        assert subprocess.run([sys.executable, "-c", KILLED, source]).returncode == -signal.SIGKILL
        worker = int((tmp_path / "note").read_text())
        try:
            assert set(temporary.iterdir()) > kept
            with locked(source):
                subprocess.run([*COMMAND, "analyze", source], check=True, capture_output=True)
            assert set(temporary.iterdir()) == kept and is_alive(worker)
        finally:
            os.kill(worker, signal.SIGKILL)
