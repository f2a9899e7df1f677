"""`serve mcp` through the official client. The files outside the served folder are the test's own."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from portwright.serve.confinement import served_folder
from portwright.source.errors import InputError
from support.answers import LOOP, PARALLEL, WAVE

pytestmark = pytest.mark.slow
SECRET = "hunter2"


@pytest.fixture
def root(tmp_path):
    for name in ("served", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "served/wave.c").write_bytes(WAVE.encode() + b"/* caf\xe9 */\n")
    for name in ("secret.c", "secret.h", "secret.txt"):
        (tmp_path / "outside" / name).write_text(f"{SECRET}.c {SECRET} = ;\n")
    return tmp_path / "served"


def calls(root, *requests):
    async def talk():
        argv = ["-P", "-m", "portwright", "serve", "mcp", str(root)]
        async with Client(StdioServerParameters(command=sys.executable, args=argv, env=dict(os.environ))) as client:
            tools = (await client.list_tools()).tools
            assert sorted(tool.name for tool in tools) == ["analyze", "check", "port", "verify"]
            return [await client.call_tool(name, arguments) for name, arguments in requests]

    return asyncio.run(talk())


def test_the_four_tools(root):
    (root / "wrong.c").write_text(WAVE.replace("0.5", "0.25"))
    (root / "racy.c").write_text(WAVE.replace(LOOP, f"int k;\n{PARALLEL}{LOOP.replace('int k', 'k')}"))
    (root / "json.py").write_text("raise SystemExit('a module in the served folder ran')")
    settings = {"to": "openmp", "keep": "all", "budget": 0, "directives_only": True, "output": "out", "args": ["5000"]}
    results = calls(
        root,
        ("analyze", {"paths": ["wave.c"]}),
        ("port", {"paths": ["wave.c"], **settings}),
        ("verify", {"original": "wave.c", "port": str(root / "wrong.c")}),
        ("check", {"paths": ["racy.c"]}),
    )
    assert not any(result.is_error for result in results), results
    analysis, port, verification, check = (result.structured_content for result in results)
    assert analysis["schema"] == 1 and analysis["loops"][0]["line"] == 5
    assert port["status"] == "verified" and b"#pragma omp" in (root / "out/wave.c").read_bytes()
    assert verification["status"] == "different" and verification["difference"]["original"]
    assert check["status"] == "findings"


def test_no_request_leaves_the_folder(root):
    outside = root.parent / "outside"
    (root / "link.c").symlink_to(outside / "secret.c")
    (root / "door").symlink_to(outside)
    for name in ("linked", "config", "settings", "database", "made"):
        (root / name).mkdir()
        (root / name / "wave.c").write_text(WAVE)
    (root / "linked/other.c").symlink_to(outside / "secret.c")
    (root / "config/portwright.toml").symlink_to(outside / "secret.txt")
    (root / "settings/portwright.toml").write_text(f'stdin = "{outside}/secret.txt"\n')
    entry = {"directory": ".", "file": "wave.c", "command": f"cc -c wave.c @{outside}/secret.txt"}
    (root / "database/compile_commands.json").write_text(json.dumps([entry]))
    (root / "includes.c").write_text('#include "../outside/secret.h"\n')
    before = {file: file.read_bytes() for file in outside.iterdir()}
    results = calls(
        root,
        *(("analyze", {"paths": [name]}) for name in ("../outside/secret.c", "link.c", "linked", "includes.c")),
        *(("analyze", {"paths": [name]}) for name in ("config", "settings", "database")),
        ("analyze", {"paths": ["wave.c"], "flags": [f"@{outside}/secret.txt"]}),
        ("analyze", {"paths": ["wave.c"], "flags": ["-include", f"{outside}/secret.h"]}),
        ("analyze", {"paths": ["made"], "build": f"cat {outside}/secret.txt >&2; touch {outside}/planted; false"}),
        ("verify", {"original": "wave.c", "port": "wave.c,door/secret.c:f"}),
        ("port", {"paths": ["wave.c"], "to": "openmp", "output": "door/out"}),
    )
    for result in results:
        assert result.is_error and SECRET not in str(result) and "internal error" not in str(result), result
    assert {file: file.read_bytes() for file in outside.iterdir()} == before


def test_a_home_folder_is_not_served(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="more than one project"):
        served_folder(tmp_path)
