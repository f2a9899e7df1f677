"""Functions that reach a class's private vectors, so that code outside it can copy them."""

import re

from portwright.emit.device.insertions import Insertions
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device.model import Section
from portwright.plan.device.naming import OPENED, opener

# An explicit instantiation may name a private member.
_OPENING = """\
// Reaches the private `{member}`, to copy it to and from the device.
namespace {{
template <class M, M m> struct {holder} {{
    friend auto &{name}(const {kind} &object) {{ return const_cast<{kind} &>(object).*m; }}
}};
template struct {holder}<decltype(&{kind}::{member}), &{kind}::{member}>;
auto &{name}(const {kind} &);
}}

"""


def open_members(insertions: Insertions, function: t.Function, *parts: Section | t.Expr) -> None:
    expressions = (
        one for part in parts for one in ((part.base, *part.expressions) if isinstance(part, Section) else (part,))
    )
    for node in walk(*expressions):
        if isinstance(node, t.Ref) and node.var.key.startswith(OPENED):
            _, kind, member = node.var.key.split("\n")
            holder = "_".join(["pw", *re.findall("[A-Za-z0-9]+", f"{kind} {member}")])
            insertions.ahead_of(function, _OPENING.format(kind=kind, member=member, name=opener(member), holder=holder))
