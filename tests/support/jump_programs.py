"""Seeded Fortran procedures that are full of jumps. Each prints a hash of the path that it took."""

import itertools
import random


class _Writer:
    def __init__(self, rng):
        self.rng, self.labels, self.lines = rng, itertools.count(10, 10), []

    def condition(self):
        bits = f"mod(h / {self.rng.randint(1, 9)}, {self.rng.randint(2, 4)})"
        return self.rng.choice(
            [f"{bits} == 0", f"{bits} > 0", "pick(h) == 1", f"real({bits}) < x", f"{bits} < 1 .or. h < 99"]
        )

    def block(self, depth, outer, loops):
        """`outer` has the labels of the enclosing blocks, and `loops` the names of the enclosing loops."""
        rng = self.rng
        own = [next(self.labels) if rng.random() < 0.5 else None for _ in range(rng.randint(2, 9 - 2 * depth))]
        for place, label in enumerate(own):
            if label:
                self.lines.append(f"{label} " + rng.choice(["continue", f"h = mod(h * 31 + {label}, 100003)"]))
            later, earlier = list(filter(None, own[place + 1 :])), list(filter(None, own[: place + 1]))
            self.statement(depth, (later + outer[0], earlier + outer[1]), loops)

    def statement(self, depth, targets, loops):
        rng, (later, earlier) = self.rng, targets
        kind = rng.choice(
            ["step", "step", "if", "if", "back", "go", "three", "computed", "assigned", "nest", "nest", "end"]
        )

        def ahead():
            return rng.choice(later[: rng.choice([1, 2, 9])])

        if kind == "if":
            self.lines.append(f"if ({self.condition()}) go to {ahead()}")
        elif kind == "back" and earlier:
            self.lines += ["fuel = fuel - 1", f"if (fuel < 0) go to {ahead()}"]
            self.lines.append(f"if ({self.condition()}) " * (rng.random() < 0.6) + f"go to {rng.choice(earlier)}")
        elif kind == "go":
            self.lines.append(f"go to {ahead()}")
        elif kind == "three":
            self.lines.append(f"if ({rng.choice(['mod(h, 3)', 'pick(h)'])} - 1) {ahead()}, {ahead()}, {ahead()}")
        elif kind == "computed":
            self.lines.append(f"go to ({ahead()}, {ahead()}, {ahead()}), mod(h, 5)")
        elif kind == "assigned":
            first, second = ahead(), ahead()
            self.lines += [f"assign {first} to where", f"if ({self.condition()}) assign {second} to where"]
            self.lines.append(f"go to where, ({first}, {second})")
        elif kind == "nest" and depth < 3:
            self.nest(depth + 1, targets, loops)
        elif kind == "end":
            ways = [f"{verb} {name}" for verb in ("exit", "cycle") for name in loops]
            self.lines.append(f"if ({self.condition()}) {rng.choice([*ways, 'return', f'call turn(h, *{ahead()})'])}")
        else:
            self.lines.append(f"h = mod(h * 7 + i{depth} + {rng.randint(1, 99)}, 100003)")

    def nest(self, depth, targets, loops):
        kind, label = self.rng.choice(["if", "case", "named", "labelled", "shared"]), next(self.labels)
        opening, middle, closing = {
            "if": ([f"if ({self.condition()}) then"], self.rng.choice(["", "else"]), "end if"),
            "case": (
                ["select case (mod(h, 3))", "case (0)"],
                self.rng.choice(["case (1)", "case default"]),
                "end select",
            ),
            "named": ([f"n{label}: do i{depth} = 1, 3"], "", f"end do n{label}"),
            "labelled": ([f"do {label} i{depth} = 1, 2"], "", f"{label} continue"),
            "shared": ([f"do {label} i{depth} = 1, 2", f"do {label} j{depth} = 1, 2"], "", f"{label} h = h + 1"),
        }[kind]
        inner = ([label] * (kind in ("labelled", "shared")) + targets[0], targets[1])
        self.lines += opening
        self.block(depth, inner, loops + [f"n{label}"] * (kind == "named"))
        if middle:
            self.lines.append(middle)
            self.block(depth, inner, loops)
        self.lines.append(closing)


def procedure(seed):
    writer = _Writer(random.Random(seed))
    writer.block(0, ([9998, 9999], []), [])
    return "\n".join(
        [
            f"subroutine s{seed}(h, x)",
            "integer h, fuel, where, pick",
            "fuel = 12; i0 = 0; i1 = 0; i2 = 0; i3 = 0",
            *writer.lines,
            "9998 h = h + i1 + 2 * i2",
            "9999 end",
        ]
    )


def program(seeds):
    calls = "\n".join(f"call try(s{seed}, {seed})" for seed in seeds)
    return f"""
{chr(10).join(f"external s{seed}" for seed in seeds)}
{calls}
end
subroutine try(s, seed)
external s
integer seed, h(12)
do k = 1, 12
  h(k) = k * 997
  zero = 0
  x = 1
  if (k > 9) x = zero / zero
  call s(h(k), x)
end do
print '(13i7)', seed, h
end
integer function pick(h)
integer h
h = h + 1
pick = mod(h / 3, 3)
end
subroutine turn(h, *)
integer h
if (mod(h, 2) == 0) return 1
end
{chr(10).join(map(procedure, seeds))}
"""
