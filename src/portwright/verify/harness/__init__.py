"""A generated main program for code that has none."""

from portwright.verify.harness.generate import Harness, generate_harness

__all__ = ["Harness", "generate_harness"]
