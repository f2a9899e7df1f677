"""The preprocessor's branches, in any language."""

import re

_CONDITIONAL = re.compile(r"(?m)^[ \t]*#[ \t]*(if\w*|el\w+|endif)\b[ \t]*(.*)")


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def live(code: str) -> str:
    """With blanks for each `#if 0` branch, and for each later branch whose braces do not pair."""
    branches: list[tuple[int, str]] = []
    for found in list(_CONDITIONAL.finditer(code)):
        if not found[1].startswith("if") and branches:
            start, opening = branches.pop()
            branch = code[start : found.start()]
            if opening == "dead" or (opening.startswith("el") and branch.count("{") != branch.count("}")):
                code = code[:start] + blank(branch) + code[found.start() :]
            if opening == "dead" and found[1] != "endif":
                branches.append((found.end(), "if"))
                continue
        if found[1] != "endif":
            is_dead = found[1] == "if" and re.match(r"0\b(?!.*\|\|)", found[2])
            branches.append((found.end(), "dead" if is_dead else found[1]))
    return code


def has_whole_conditionals(code: str) -> bool:
    depth = 0
    for found in _CONDITIONAL.finditer(code):
        if not (depth or found[1].startswith("if")):
            return False
        depth += found[1].startswith("if") - (found[1] == "endif")
    return not depth
