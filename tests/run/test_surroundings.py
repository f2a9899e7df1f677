"""Which variables of the environment a cached result depends on."""

import pytest

from portwright.run.surroundings import variables


@pytest.mark.parametrize(
    ("source", "command", "counts"),
    [(b"int n;", "./app", False), (b'getenv("SLURM_JOB_ID")', None, True), (b"", "./app ${SLURM_JOB_ID}", True)],
)
def test_a_batch_job_s_number_counts_only_where_it_is_named(monkeypatch, source, command, counts):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("CELLS", "9")
    found = dict(variables([source], [command]))
    assert found["CELLS"] == "9" and ("SLURM_JOB_ID" in found) is counts
