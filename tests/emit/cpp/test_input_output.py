import subprocess
from pathlib import Path

import pytest

from portwright.source.errors import InputError
from support.translated import agree, translated

PROGRAMS = Path(__file__).parent / "io"


@pytest.mark.slow
def test_strings(tmp_path):
    agree(tmp_path, {"strings.f90": (PROGRAMS / "strings.f90").read_text()}, cpp_flags=["-fsanitize=address"])


@pytest.mark.slow
def test_files_have_gfortrans_bytes(tmp_path):
    agree(tmp_path, {"files.f90": (PROGRAMS / "files.f90").read_text()}, ["-std=gnu"], ["-fsanitize=address"])

    def data(folder):
        kept = (path for path in folder.iterdir() if path.suffix in (".txt", ".bin", ".nml", ".20"))
        return {path.name: path.read_bytes() for path in kept}

    assert len(data(tmp_path)) == 12
    assert data(tmp_path / "cpp") == data(tmp_path)


ENDINGS = """
character(6) :: word, home
call get_command_argument(1, word, length, status=k)
call get_environment_variable('GIVEN', home, status=j)
print *, command_argument_count(), word, length, k, home, j
if (word == 'code') stop 7
if (word == 'text') stop 'done'
if (word == 'error') error stop
if (word == 'errors') error stop 'why'
if (word == 'exit') call exit(4)
if (word == 'pause') pause 'wait'
if (word == 'read') read (word, *) j
if (word == 'flags') print *, 1 / real(k)
stop
end
"""


@pytest.mark.slow
def test_programs_end_with_gfortrans_text_and_status(tmp_path):
    agree(tmp_path, {"endings.f90": ENDINGS}, ["-fno-backtrace"])

    def ending(folder, word):
        ran = subprocess.run(
            [folder / "program", word], input="go\n", env={"GIVEN": "too long"}, capture_output=True, text=True
        )
        return ran.returncode, ran.stdout, [line for line in ran.stderr.splitlines() if not line.startswith("At line")]

    for word in ("code", "text", "error", "errors", "exit", "pause", "read", "flags", "truncated"):
        assert ending(tmp_path / "cpp", word) == ending(tmp_path, word)


def test_statements_read_like_the_fortran(tmp_path):
    source = "write (6, 10, advance='no') n, x\n10 format (i5, f8.3)\nread *, n\nend\n"
    files = translated(tmp_path, {"a.f90": source})
    assert 'pw::write(6, "(i5,f8.3)").advance("no") << n << x;' in files["a.cpp"]
    assert "pw::read(5, pw::list) >> n;" in files["a.cpp"]
    assert not {"portwright/namelist.h", "portwright/files.h", "portwright/unformatted.h"} & set(files)


def test_what_is_not_covered_is_listed(tmp_path):
    source = "open (1, file='a', asynchronous='yes')\nopen (2, encoding='UTF-8')\nwait (1)\nend\n"
    with pytest.raises(
        InputError, match=r"(?s)a.f90:1: ASYNCHRONOUS=.*a.f90:2: a file with ENC.*a.f90:3: asynchronous"
    ):
        translated(tmp_path, {"a.f90": source})
