"""Keeps warp-synchronous code right: code that counts on a warp to finish one volatile access before the next."""

from portwright.emit.cpu.text import Text
from portwright.ir.device import DeviceCode, Node
from portwright.plan.threads.uses import is_memory


def in_lockstep(code: DeviceCode) -> dict[str, str]:
    """The files that change. Each volatile store waits for the warp's loads, and the warp then waits for the stores."""
    texts: dict[str, Text] = {}
    for function in code.functions:
        file = function.file
        words = {word for _, word in file.words_in(function.start, function.body.end)}
        name = next(n for k in range(len(words) + 1) if (n := f"next{k or ''}") not in words and n not in code.macros)
        for statement in filter(_is_volatile_store, function.body.walk()):
            text = texts.setdefault(file.path, Text(file))
            place, value = statement.children[0].children
            store = f"{text.of(place)} {statement.children[0].name} {name};"
            wait = "pw::converge(__LINE__);"
            text.replace(statement.start, statement.end, f"{{ auto {name} = {text.of(value)}; {wait} {store} {wait} }}")
    return {path: text.between(0, len(text.file.text)) for path, text in texts.items()}


def _is_volatile_store(statement: Node) -> bool:
    if statement.kind != "evaluate" or not statement.exact or statement.children[0].kind != "assign":
        return False
    place, value = statement.children[0].children
    if place.kind != "subscript" or value.kind == "literal":
        return False  # a flag, which no order among lanes can change
    in_header = statement.parent is not None and statement.start < statement.parent.header_end
    return (
        place.volatile and is_memory(place) and place.exact and value.exact and value.kind != "list" and not in_header
    )
