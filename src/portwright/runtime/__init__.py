"""The headers that ports carry."""

from importlib.resources import files


def header(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()
