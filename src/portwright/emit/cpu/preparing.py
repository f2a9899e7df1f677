"""Changes to device code that come before its kernels are split."""

from portwright.emit.cpu.text import Text
from portwright.ir.device import LOOPS, DeviceCode, Function, Node, Variable
from portwright.plan.threads.reach import Reach
from portwright.plan.threads.uses import Uses, is_memory


def prepared(code: DeviceCode) -> dict[str, str]:
    """The files that change. Every line stays in its place."""
    reach = Reach(code)
    uses = Uses(reach)
    texts = {path: Text(file) for path, file in code.files.items()}
    for function in code.functions:
        _keep_in_lockstep(function, code, texts[function.file.path])
        _localise_counters(function, reach, uses, texts[function.file.path])
    after = {path: text.between(0, len(text.file.text)) for path, text in texts.items()}
    return {path: text for path, text in after.items() if text != code.files[path].text}


def _keep_in_lockstep(function: Function, code: DeviceCode, text: Text) -> None:
    """Warp-synchronous code counts on a warp to finish one volatile access before the next. So each volatile store
    waits for the warp's loads, and the warp then waits for the stores."""
    words = {word for _, word in function.file.words_in(function.start, function.body.end)}
    name = next(n for k in range(len(words) + 9) if (n := f"next{k or ''}") not in words and n not in code.macros)
    wait = "pw::converge(__LINE__);"
    for statement in filter(_is_volatile_store, function.body.walk()):
        place, value = statement.children[0].children
        new = (
            f"{{ auto {name} = {text.of(value)}; {wait} {text.of(place)} {statement.children[0].name} {name}; {wait} }}"
        )
        text.replace(statement.start, statement.end, new + "\n" * (text.of(statement).count("\n") - new.count("\n")))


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


def _localise_counters(function: Function, reach: Reach, uses: Uses, text: Text) -> None:
    """`for (k = 0; ...)` around a barrier gets a `k` of its own, which can then be one for the whole block."""
    for loop in function.body.walk():
        counter = _counter_set_by(loop)
        if counter is None or counter in uses.exposed or not any(map(reach.is_barrier, loop.walk())):
            continue
        others = [node for node in function.body.walk() if node.variable is counter and not loop.holds(node)]
        around = [each for each in loop.ancestors() if each.kind in LOOPS]
        later = [node for node in others if node.start > (around[-1] if around else loop).start]
        renewed = all(
            node.kind == "declarator"
            or any(_counter_set_by(each) is counter and each not in around for each in node.ancestors())
            for node in later
        )
        if renewed and any(node.kind == "name" for node in others) and not _has_goto(function):
            text.wrap(loop.parts["init"], f"{counter.type_text} ", "")


def _counter_set_by(loop: Node) -> Variable | None:
    init = loop.parts.get("init")
    if init is None or init.kind != "evaluate" or not init.exact or init.children[0].name != "=":
        return None
    target, value = init.children[0].children[:2]
    counter = target.variable
    if counter is None or counter.storage != "local" or counter.reference or counter in value.variables():
        return None
    return counter if counter.shape in ("int", "unsigned") and counter.type_text not in ("", "auto") else None


def _has_goto(function: Function) -> bool:
    return any(node.kind == "goto" for node in function.body.walk())
