"""Runs a port against its original."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    """`portwright.verify` names both this package and a public function, and importing any module here rebinds the
    name to the package. So the package stands in for the function."""

    def __call__(self, original: Any, port: Any, **options: Any) -> Any:
        """Whether `port` behaves as `original` does; see `portwright.api.verify`."""
        return import_module("portwright.api").verify(original, port, **options)


sys.modules[__name__].__class__ = _Callable
