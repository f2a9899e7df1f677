"""Optional libraries."""

from importlib.util import find_spec

from portwright.source.errors import UndecidedError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raises, with the command that installs the extra, unless all these top-level modules are there."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise UndecidedError(f"{purpose} needs {' and '.join(missing)}", f"pip install 'portwright[{extra}]'")
