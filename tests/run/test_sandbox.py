"""Each limit, against files and listeners that the test sets up. The programs stop by themselves if a limit fails."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from portwright.run import cache, process, sandbox, toolchain
from portwright.run.confining import sandbox_for
from portwright.run.sandbox import Limits
from portwright.source.errors import UndecidedError
from portwright.source.files import Language
from portwright.verify import devices

MIB = 2**20
PROGRAM = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static void *rest(void *unused) { sleep(60); return unused; }
static void touch(long mib) { memset(malloc(mib << 20), 1, mib << 20); }
static void *touch_later(void *unused) { usleep(100000); touch(96); return rest(unused); }
int main(int argc, char **argv) {
  static char block[1 << 20];
  pthread_t thread;
  switch (argv[1][0]) {
  case 'm': touch(96); break;
  case 'c': for (int i = 0; i < 3 && fork(); i++) {} touch(24); break;
  case 'z': pthread_create(&thread, 0, touch_later, 0); pthread_exit(0);
  case 'a': for (int i = 0, file = memfd_create("", 0); i < 96; i++) write(file, block, sizeof block); break;
  case 'p': for (int i = 0; i < 24 && fork() > 0; i++) setsid(); break;
  case 't': for (int i = 0; i < 24; i++) pthread_create(&thread, 0, rest, 0); break;
  case 'r': return mmap(0, 1L << 42, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED;
  case 'k': abort();
  }
  rest(0);
}
"""


@pytest.fixture(scope="module")
def hog(tmp_path_factory):
    program = tmp_path_factory.mktemp("hog") / "hog"
    subprocess.run(["gcc", "-w", "-pthread", "-xc", "-", "-o", program], input=PROGRAM, text=True, check=True)
    return program


@pytest.fixture
def scratch(tmp_path):
    return tmp_path / "scratch"


@pytest.fixture
def secret(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "key").write_text("hunter2")
    return home / "key"


def shell(scratch, script, readable=(), stdin=None, timeout=120, **limits):
    box = sandbox_for(scratch, readable, Limits(**limits))
    return process.run(["sh", "-c", script], cwd=scratch, stdin=stdin, timeout=timeout, sandbox=box)


def test_a_listener_on_loopback_or_an_abstract_socket_cannot_be_reached(scratch):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(f"\0portwright-test-{os.urandom(8).hex()}")
        unix.listen()
        for listener in (tcp, unix):
            connect = f"import socket; socket.socket({int(listener.family)}).connect({listener.getsockname()!r})"
            inside = process.run([sys.executable, "-I", "-S", "-c", connect], sandbox=sandbox_for(scratch))
            assert b"ConnectionRefusedError" in inside.stderr
            assert process.run([sys.executable, "-I", "-S", "-c", connect]).ok


def test_only_scratch_can_be_written(scratch, tmp_path):
    (shown := tmp_path / "shown").mkdir()
    (shown / "file").write_text("before")
    script = f"cat {shown}/file; for f in {shown}/file {shown}/new {tmp_path}/new mine; do echo x >$f && echo $f; done"
    assert shell(scratch, script, [shown]).stdout == b"beforemine\n"
    assert (shown / "file").read_text() == "before" and (scratch / "mine").exists()
    mounts = (line.split() for line in shell(scratch, "cat /proc/mounts").stdout.decode().splitlines())
    writable = {mount[1] for mount in mounts if mount[3].startswith("rw")}
    assert {place for place in writable if not place.startswith("/dev/")} == {str(scratch)}


def test_the_home_folder_the_cache_and_the_environment_are_not_there(scratch, secret, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    cache.store(cache.key("anything"), 1)
    found = shell(scratch, f"cat {secret} ~/key /proc/*/environ; env; ls {cache.folder()} || echo no cache")
    assert b"hunter2" not in found.stdout and b"no cache" in found.stdout and b"PATH=" in found.stdout
    assert process.run(["printenv", "GIVEN"], env={"GIVEN": "yes"}, sandbox=sandbox_for(scratch)).stdout == b"yes\n"


def test_the_input_file_cannot_be_changed_through_its_descriptor(scratch, secret):
    assert shell(scratch, "cat; echo x >/proc/self/fd/0", stdin=secret).stdout == b"hunter2"
    assert secret.read_text() == "hunter2"


def test_values_made_in_a_sandbox_are_not_used_outside_it(scratch):
    name = cache.key("object", os.urandom(8))
    with sandbox.confined(sandbox_for(scratch)):
        cache.store(name, "tainted")
        assert cache.load(name) == "tainted"
    assert cache.load(name) is None


def test_links_that_lead_out_and_pipes_are_removed_afterwards(scratch, secret):
    script = f"touch f; ln -s f inner; ln -s {secret} out; mkdir d; ln -s ../../home d/up; chmod 0 d; mkfifo pipe"
    assert shell(scratch, script).ok
    assert {path.name for path in scratch.rglob("*")} == {"f", "inner", "d", "tmp"}


def test_time_runs_out_and_nothing_survives(scratch):
    assert shell(scratch, "sleep 60", timeout=None, seconds=0.3).timed_out
    mark = f"60.{os.getpid()}"
    assert shell(scratch, f"setsid sleep {mark} & until grep -q ^sleep /proc/$!/cmdline; do :; done").ok
    assert f"sleep\0{mark}\0".encode() not in map(_read, Path("/proc").glob("[0-9]*/cmdline"))


def _read(file):
    try:
        return file.read_bytes()
    except OSError:
        return b""


@pytest.mark.parametrize("way", ["malloc", "children", "zombie leader", "anonymous file"])
def test_memory_is_limited_however_it_is_held(scratch, hog, way):
    outcome = shell(scratch, f"{hog} {way}", [hog], memory=64 * MIB)
    assert not outcome.ok and outcome.describe() == "passed the sandbox's limit of 64 MiB of memory"


def test_reserved_address_space_is_not_memory(scratch, hog):
    assert shell(scratch, f"{hog} reserve", [hog], memory=64 * MIB).ok


@pytest.mark.parametrize("way", ["processes", "threads"])
def test_processes_and_threads_are_limited(scratch, hog, way):
    assert shell(scratch, f"{hog} {way}", [hog], tasks=12).exceeded == "12 processes and threads"


def test_output_and_files_are_limited(scratch):
    printed = shell(scratch, "head -c 3000000 /dev/zero", printed=MIB)
    assert printed.overflowed and len(printed.stdout) <= MIB
    for script in ("head -c 3000000 /dev/zero >f1", "for n in 1 2 3; do head -c 500000 /dev/zero >f$n; done; sleep 60"):
        assert shell(scratch, script, files=MIB).exceeded == "1 MiB of files"
        assert not (scratch / "f1").exists()


def test_statuses_are_those_of_the_program(scratch, hog):
    box = sandbox_for(scratch, [hog])
    statuses = [process.run(argv, sandbox=box).status for argv in (["false"], [hog, "killed"], ["./absent"])]
    assert statuses == [1, -6, 127]


def test_the_race_detector_and_the_offload_device_work_inside(scratch):
    with sandbox.confined(sandbox_for(scratch)):
        assert toolchain.race_detector.__wrapped__() is not None
        assert devices.device_works.__wrapped__()
        clang, text = toolchain.require(Language.C, "clang"), b"int main() {\n#pragma omp parallel\n;}"
        assert process.run([clang, "-fopenmp", "-xc", "-"], cwd=scratch, stdin=text).ok
        assert process.run(["./a.out"], cwd=scratch).stderr == b""


@pytest.mark.parametrize("fake", [None, "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1"])
def test_without_a_working_bubblewrap_nothing_runs(scratch, tmp_path, monkeypatch, fake):
    (tools := tmp_path / "bin").mkdir()
    for name in ("prlimit", "sh"):
        (tools / name).symlink_to(toolchain.programs()[name])
    if fake:
        (tools / "bwrap").write_text(f"#!/bin/sh\n{fake}\n")
        (tools / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    with pytest.raises(UndecidedError, match="No permissions" if fake else "needs bwrap"):
        shell(scratch, ": >ran")
    assert not (scratch / "ran").exists()
