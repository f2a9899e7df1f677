"""String literals."""

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def quoted(value: str) -> str:
    """`value` has one character for each byte. Text in UTF-8 stays readable, and other bytes are escaped."""
    decoded = value.encode("latin-1").decode("utf-8", "surrogateescape")
    return '"' + "".join(map(_spelled, decoded)).replace("??", "?\\?") + '"'


def _spelled(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return "".join(f"\\{byte:03o}" for byte in character.encode("utf-8", "surrogateescape"))
