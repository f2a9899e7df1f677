import json
import subprocess
import sys
from pathlib import Path

import pytest

COMPARE = Path(__file__).parents[2] / "benchmarks" / "compare.py"


@pytest.mark.slow
def test_one_command_ports_compares_and_plots(tmp_path):
    command = [sys.executable, COMPARE, "stream", "--small", "--rounds", "1", "--budget", "0", "-o", tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (row,) = json.loads((tmp_path / "results.json").read_text())
    assert row["speedups"].keys() >= {"Portwright", "gcc's parallelizer"}
    assert f"{row['speedups']['Portwright']:.2f}" in next(line for line in printed.splitlines() if "stream.c" in line)
    assert (tmp_path / "speedups.png").read_bytes().startswith(b"\x89PNG")
