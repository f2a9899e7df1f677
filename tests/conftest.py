import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """One cache for the whole run, shared by its workers, and never the user's."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PORTWRIGHT_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        patch.setenv("PORTWRIGHT_PROGRESS", "1")
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """Runs are cached by their environment, so this variable would keep tests from sharing them."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)
