"""Every option, as the command line, the Python functions and `portwright.toml` share them."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    to: tuple[str, ...] = ()
    output: Path | None = None
    in_place: bool = False
    format: Literal["text", "json", "sarif"] = "text"
    flags: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    stdin: Path | None = None
    build: str | None = None
    run: str | None = None
    port_build: str | None = None
    port_run: str | None = None
    compare: tuple[str, ...] = ()
    timeout: float = Field(default=300, gt=0)
    keep: Literal["faster", "all"] = "faster"
    directives_only: bool = False
    exact: bool = False
    budget: float = Field(default=60, ge=0)
    engine: Literal["compiler", "model", "both"] = "compiler"
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    pure: tuple[str, ...] = ()
    safe: tuple[str, ...] = ()
