import os
import random
import subprocess
from pathlib import Path

import pytest

from portwright.source.diffs import unified_diff

LINES = [b"a\n", b"b\r\n", b"\n", b"\r\n", b"caf\xe9\n", b"\tx \n", b"-- y\n", b"\x0c\n", b"c\rd\n", b"\xef\xbb\xbfz\n"]
NAMES = [
    "a.c",
    "with space.c",
    "é.c",
    os.fsdecode(b"\xe9.c"),
    'q"uo\\te.c',
    "tab\t.c",
    "-dash.c",
    "sub dir/new\nline.c",
]


@pytest.mark.parametrize("in_repository", [False, True])
def test_git_applies_any_diff_byte_for_byte(tmp_path, in_repository):
    if in_repository:
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    folder = tmp_path / "below"
    chance = random.Random(1)

    def text():
        return b"".join(chance.choices(LINES, k=chance.randrange(1, 30))) + chance.choice([b"", b"end", b"end\r"])

    diff, expected = b"", {}
    for number in range(64):
        name = Path(str(number), NAMES[number % len(NAMES)])
        old = text() if number % 5 else None
        cut = chance.randrange(len(old or b"") + 1)
        expected[name] = (old or b"")[:cut] + text() + (old or b"")[cut + chance.randrange(9) :]
        if old:
            (folder / name).parent.mkdir(parents=True)
            (folder / name).write_bytes(old)
        diff += unified_diff(name, old, expected[name])
    subprocess.run(["git", "apply"], input=diff, cwd=folder, check=True, capture_output=True)
    assert {name: (folder / name).read_bytes() for name in expected} == expected


def test_equal_files_give_no_diff():
    assert unified_diff(Path("a.c"), b"same", b"same") == b""
