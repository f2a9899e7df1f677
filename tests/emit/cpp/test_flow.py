"""Arbitrary tangles of jumps, also endless ones, must act alike before and after they are structured."""

import itertools
import random

from portwright.emit.cpp import flow
from portwright.emit.cpp.flow import paths
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import integer
from portwright.source.files import NOWHERE


def tangle(seed):
    rng, numbers = random.Random(seed), itertools.count(1)

    def condition():
        named = f.Named(f.LOGICAL, 0, str(next(numbers)))
        return f.Call(f.LOGICAL, 0, named, ()) if rng.random() < 0.3 else named

    def block(depth, outer, loops):
        own = [next(numbers) if rng.random() < 0.5 else None for _ in range(rng.randint(1, 14 - 5 * depth))]
        labels = [*filter(None, own), *outer]
        marked = ([f.Label(NOWHERE, label)] * bool(label) + statement(depth, labels, loops) for label in own)
        return tuple(stmt for part in marked for stmt in part)

    def statement(depth, labels, loops):
        def jump():
            return f.Goto(NOWHERE, rng.choice(labels))

        def inner(*more):
            return block(depth + 1, labels, [*loops, *more])

        name = f"n{next(numbers)}"
        choices = [
            lambda: f.Assign(NOWHERE, integer(0), integer(next(numbers))),
            lambda: f.Assign(NOWHERE, integer(0), integer(next(numbers))),
            lambda: f.Comment(NOWHERE, "", rng.random() < 0.5),
            lambda: f.If(NOWHERE, condition(), (jump(),)),
            lambda: f.If(NOWHERE, condition(), (jump(),)),
            lambda: f.If(NOWHERE, condition(), (jump(),), (jump(),)),
            lambda: f.Select(
                NOWHERE, condition(), (f.Case((integer(0),), (jump(),)), f.Case((integer(1),), (jump(),)))
            ),
            lambda: rng.choice([jump(), jump(), f.Return(NOWHERE), *(f.Exit(NOWHERE, one) for one in loops)]),
        ]
        nests = [
            lambda: f.If(NOWHERE, condition(), inner(), inner() if rng.random() < 0.5 else ()),
            lambda: f.While(NOWHERE, name, condition(), inner(name)),
        ]
        return [rng.choice(choices + nests * (depth < 2))()]

    return (*block(0, [0], []), f.Label(NOWHERE, 0), f.Assign(NOWHERE, integer(0), integer(0)))


def flattened(body, code, places):
    """Only jumps and actions. `places` is given where each label and each end of a loop is."""

    def mark(key):
        assert key not in places
        places[key] = len(code)

    for stmt in body:
        end, other = object(), object()
        match stmt:
            case f.Label():
                mark(stmt.label)
            case f.Goto():
                code.append(("go", stmt.label))
            case f.Exit() | f.Cycle():
                code.append(("go", (type(stmt), stmt.name)))
            case f.Return():
                code.append(("go", "end"))
            case f.Assign():
                code.append(("act", stmt.value.value))
            case f.If():
                code.append(("choose", stmt.condition, {0: other}))
                flattened(stmt.then, code, places)
                code.append(("go", end))
                mark(other)
                flattened(stmt.otherwise, code, places)
            case f.Select():
                arms = [(case, object()) for case in stmt.cases]
                code.append(("switch", stmt.value, {one.value: key for case, key in arms for one in case.values}))
                code.append(("go", next((key for case, key in arms if not case.values), end)))
                for case, key in arms:
                    mark(key)
                    flattened(case.body, code, places)
                    code.append(("go", end))
            case f.While():
                code += [("go", other)] * stmt.tests_last
                mark((f.Cycle, stmt.name))
                code += [("choose", stmt.condition, {0: (f.Exit, stmt.name)})] * bool(stmt.condition)
                mark(other)
                flattened(stmt.body, code, places)
                code.append(("go", (f.Cycle, stmt.name)))
                mark((f.Exit, stmt.name))
        mark(end)
    return code


def trace(code, places, seed):
    """The first actions and calls. A condition's value changes with each of them."""
    events, at = [], 0

    def value(test, choices):
        match test:
            case f.Unary():
                return not value(test.operand, 2)
            case f.Binary():
                left = value(test.left, 2)
                return (left and value(test.right, 2)) if test.op == "and" else (left or value(test.right, 2))
            case f.Call():
                events.append(test.callee.key)
                return value(test.callee, choices)
        return hash((seed, len(events), int(test.key))) // 7 % choices

    idle = 0
    while at < len(code) and len(events) < 30 and idle <= len(code):
        (kind, subject, *targets), at, seen = code[at], at + 1, len(events)
        if kind == "act":
            events.append(subject)
        elif kind == "go":
            at = places[subject]
        elif (chosen := int(value(subject, 3 if kind == "switch" else 2))) in targets[0]:
            at = places[targets[0][chosen]]
        idle = idle + 1 if len(events) == seen else 0
    return [*events, at >= len(code)][:30]


def traces(body):
    places = {}
    code = flattened(body, [], places)
    assert set(paths.references(body)) <= set(places)
    return [trace(code, {**places, "end": len(code)}, seed) for seed in range(8)]


def test_structured_jumps_act_alike():
    for seed in range(300):
        body = tangle(seed)
        assert traces(flow.structured(body)) == traces(body), seed
