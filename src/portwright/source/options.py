"""Every option, as the command line, the Python functions and `portwright.toml` share them."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    to: tuple[str, ...] = ()
    output: Path | None = None
    in_place: bool = False
    format: Literal["text", "json", "sarif"] = "text"
    diff: bool = False
    flags: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    stdin: Path | None = None
    build: str | None = None
    run: str | None = None
    port_build: str | None = None
    port_run: str | None = None
    compare: tuple[str, ...] = ()
    rtol: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    atol: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    ignore: tuple[str, ...] = ()
    port_flags: tuple[str, ...] = ()
    link: tuple[Path, ...] = ()
    input: tuple[str, ...] = ()
    capture: tuple[Path, ...] = ()
    overlap: bool = False
    allow_unrun: bool = False
    extent: tuple[str, ...] = ()
    ranks: tuple[Annotated[int, Field(ge=1, le=64)], ...] = ()
    launcher: str = "mpiexec"
    strength: bool = False
    faults: int = Field(default=20, gt=0)
    seed: int = 0
    timeout: float = Field(default=300, gt=0)
    sandbox: bool = False
    sandbox_read: tuple[Path, ...] = ()
    sandbox_memory: float = Field(default=4, gt=0, allow_inf_nan=False)
    keep: Literal["faster", "all"] = "faster"
    directives_only: bool = False
    exact: bool = False
    budget: float = Field(default=60, ge=0)
    engine: Literal["compiler", "model", "both"] = "compiler"
    model: str | None = None
    base_url: str | None = None
    method: Literal["stages", "chain", "calls"] = "stages"
    rounds: int = Field(default=3, ge=0)
    tuning_rounds: int = Field(default=2, ge=0)
    max_tokens: int = Field(default=8192, gt=0)
    token_budget: int = Field(default=500_000, gt=0)
    model_timeout: float = Field(default=600, gt=0, le=86400)
    temperature: float | None = Field(default=None, ge=0, le=2)
    fresh: bool = False
    notes: Path | None = None
    stages: Path | None = None
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    pure: tuple[str, ...] = ()
    safe: tuple[str, ...] = ()
    solver: tuple[str, ...] = ()
    run_pairs: bool = False
    attempts: int = Field(default=1, gt=0, le=1000)
    limit: int | None = Field(default=None, gt=0)
    sample: tuple[str, ...] = ()
    timed: bool = False
    bit_flips: int = Field(default=0, ge=0)
    judge: str | None = None
    judge_base_url: str | None = None
    retrieve: bool = False
    connections: int = Field(default=4, gt=0, le=256)
    scheduler: str | None = None
    workers: int | None = Field(default=None, gt=0)
    cluster_option: tuple[str, ...] = ()
    log: Path | None = None
    rescore: bool = False
    csv: Path | None = None
    html: Path | None = None

    @field_validator("ignore")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
        return patterns
