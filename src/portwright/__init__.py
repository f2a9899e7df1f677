"""Verified ports of scientific code to parallel hardware."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from portwright.api import analyze, check, port, verify
    from portwright.audit.results import CheckReport
    from portwright.lab.evaluation.evaluating import evaluate, pipeline
    from portwright.lab.evaluation.leaderboard import Leaderboard
    from portwright.pairs.results import VerifyReport
    from portwright.porting.results import AnalysisReport, PortReport
    from portwright.source.errors import InputError, PortwrightError, UndecidedError

__all__ = [
    "AnalysisReport",
    "CheckReport",
    "InputError",
    "Leaderboard",
    "PortReport",
    "PortwrightError",
    "UndecidedError",
    "VerifyReport",
    "analyze",
    "check",
    "evaluate",
    "pipeline",
    "port",
    "verify",
]


def __getattr__(name: str) -> object:
    """Loaded on first use: `--help` and the compiler wrappers import this package and must start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'portwright' has no attribute {name!r}")
    from importlib import import_module

    if name == "verify":  # the package, which can be called
        return import_module("portwright.verify")
    module = "source.errors" if name.endswith("Error") else "porting.results" if name.endswith("Report") else "api"
    module = {"CheckReport": "audit.results", "VerifyReport": "pairs.results"}.get(name, module)
    module = {"Leaderboard": "lab.evaluation.leaderboard"}.get(name, module)
    module = "lab.evaluation.evaluating" if name in ("evaluate", "pipeline") else module
    return getattr(import_module(f"portwright.{module}"), name)
