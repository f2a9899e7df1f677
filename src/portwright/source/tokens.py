"""The words of a C++ text, before or after preprocessing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<skipped>[ \t\r\f\v\ufeff]+|\\\r?\n|//(?:\\\r?\n|[^\n])*|/\*.*?\*/)|(?P<newline>\n)
    |(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
    |(?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')
    |\.?\d(?:[eEpP][+-]|'\w|[\w.])*|[\w$]+|::|->|\#\#|==|.""",
    re.VERBOSE | re.DOTALL,
)
_PAIRS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_OPENERS = {closer: opener for opener, closer in _PAIRS.items()}


class Token(NamedTuple):
    """`<` and `>` always stand alone. `directive` numbers the `#` line that holds the token, and is 0 outside one.

    `heads_macro` marks the part of a `#define` before its body.
    """

    text: str
    start: int
    end: int
    directive: int
    heads_macro: bool
    starts_line: bool

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


def tokens(text: str) -> list[Token]:
    found: list[Token] = []
    directive = directives = position = 0
    starts_line, in_head = True, False
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "newline":
            directive, starts_line, in_head = 0, True, False
        elif match.lastgroup != "skipped":
            word = match[0]
            if word == "#" and starts_line:
                directive = directives = directives + 1
                position = 0
            elif directive:
                position += 1
                if position == 1:
                    in_head = word == "define"
                elif position == 3:
                    in_head = in_head and word == "(" and found[-1].end == match.start()
                elif position > 3 and found[-1].text == ")":
                    in_head = False
            found.append(Token(word, match.start(), match.end(), directive, in_head, starts_line))
            starts_line = False
    return found


def matching(words: Sequence[Token], at: int) -> int:
    """The bracket that pairs with the one at `at`, forwards or backwards; `at` itself if there is none."""
    own = words[at].text
    step, other, nested = (1, _PAIRS[own], "([{") if own in _PAIRS else (-1, _OPENERS[own], ")]}")
    depth, n = 0, at
    while 0 <= n < len(words):
        text = words[n].text
        depth += (text == own) - (text == other)
        if depth == 0:
            return n
        if own in "<>":
            if text == ";":
                break
            if text in nested:
                n = matching(words, n)
        n += step
    return at
