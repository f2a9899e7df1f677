"""Seeded random loop nests in C and Fortran, on integers so that every order of a sum gives the same result."""

import random

_HEADS = {
    "c": "void f{0}(int n, int m, int p, long *a, long *b, long (*g)[40], int *x, long *out)\n"
    "{{\n  int i = 0, j = 0, k = 0, q = 0;\n  long s = 1, t = 2, w[40] = {{0}};\n",
    "f90": "subroutine f{0}(n, m, p, a, b, g, x, out) bind(c)\n  integer, value :: n, m, p\n"
    "  integer(8) :: a(-999:999), b(-999:999), g(0:39, 0:39), out(0:9), s, t, w(0:39)\n"
    "  integer :: x(0:39), i, j, k, q\n  i = 0\n  j = 0\n  k = 0\n  q = 0\n  s = 1\n  t = 2\n  w = 0\n",
}
_HELPERS = {
    "c": "static void put(long *to, long v) { *to = v; }\n"
    "static void fill(long *r, int n, long v) { for (int e = 0; e < n; e++) r[e] = v + e; }\n"
    "#define min(a, b) ((a) < (b) ? (a) : (b))\n",
    "f90": "subroutine put(to, v)\n  integer(8) to, v\n  to = v\nend\n"
    "subroutine fill(r, n, v)\n  integer(8) r(*), v\n  do l = 1, n\n    r(l) = v + l\n  end do\nend\n",
}

DRIVER = r"""
#include <stdio.h>
void pw_trace(int k) { (void)k; }
void pw_trace_(int *k) { (void)k; }
typedef void kernel(int, int, int, long *, long *, long (*)[40], int *, long *);
extern kernel NAMES;
static kernel *kernels[] = {NAMES};
static long memory[5700];
int main(void) {
  static const int sizes[][3] = {{0,3,1}, {1,1,0}, {2,0,2}, {5,4,0}, {7,7,-1}, {9,3,3}, {4,9,9}, {9,8,1}, {8,5,-2}};
  static const int shifts[] = {2000, 0, 1, -3};
  for (unsigned f = 0; f < sizeof kernels / sizeof *kernels; f++) {
    unsigned long hash = 0;
    for (int size = 0; size < 9; size++)
      for (int alias = 0; alias < ALIASES; alias++) {
        int x[40];
        for (int e = 0; e < 40; e++) x[e] = (e * 7 + size) % 9;
        for (int e = 0; e < 5700; e++) memory[e] = (e * 37 + size) % 23 - 9;
        long *a = memory + 1003 + LOWER_BOUND;
        kernels[f](sizes[size][0], sizes[size][1], sizes[size][2], a, a + shifts[alias],
                   (long (*)[40])(memory + 4050), x, memory + 5690);
        for (int e = 0; e < 5700; e++) hash = hash * 1000003 + memory[e];
      }
    printf("f%u %lx\n", f, hash);
  }
}
"""


def program(language, seeds):
    return _HELPERS[language] + "".join(_Kernel(language, seed).text(n) for n, seed in enumerate(seeds))


class _Kernel:
    def __init__(self, language, seed):
        self.language, self.c = language, language == "c"
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.usual = {}

    def text(self, number):
        lines = [line for _ in range(self.pick([1, 1, 2])) for line in self.loop([])]
        kept = self.random.sample(["s", "t", "i", "j", "q", self.at("w", "1")], self.pick([0, 1, 2]))
        lines += [self.assign(self.at("out", str(n)), name) for n, name in enumerate(kept)]
        body = "".join(f"  {line}\n" for line in lines)
        return _HEADS[self.language].format(number) + body + ("}\n" if self.c else "end\n")

    def at(self, name, *subscripts):
        return name + ("".join(f"[{s}]" for s in subscripts) if self.c else f"({', '.join(reversed(subscripts))})")

    def assign(self, target, value):
        return f"{target} = {value}" + ";" * self.c

    def block(self, opening, lines, closing):
        return [opening + " {" * self.c, *(f"  {line}" for line in lines), "}" if self.c else closing]

    def loop(self, outer):
        index = "ijk"[len(outer)]
        first = self.pick(["0", "0", "0", "1", *outer, *(f"{o} + 1" for o in outer)])
        last = self.pick(["n", "n - 1", "m", "m - 1", "m - 1", "n / 2", "4", "min(n, m)", *outer])
        if outer and self.random.random() < 0.08:
            last = self.at("x", outer[-1])
        step = self.pick([1, 1, 1, 1, 1, 2, -1, -3])
        first, last = (first, last) if step > 0 else (last, first)
        lines = [line for _ in range(self.pick([1, 1, 2, 2, 3])) for line in self.statement([*outer, index])]
        if self.c:
            test = "<=" if step > 0 else ">="
            return self.block(f"for ({index} = {first}; {index} {test} {last}; {index} += {step})", lines, "")
        return self.block(f"do {index} = {first}, {last}, {step}", lines, "end do")

    def statement(self, indices):
        roll, value = self.random.random(), self.value(indices)
        if roll < 0.3 and len(indices) < 3:
            return self.loop(indices)
        if roll < 0.38:
            inner = self.pick(
                [self.statement(indices)] * 5 + [["continue;" if self.c else "cycle"], ["break;" if self.c else "exit"]]
            )
            return self.block(f"if ({self.condition(indices)})" + " then" * (not self.c), inner, "end if")
        if roll < 0.46:
            return [self.assign("t", value)]
        if roll < 0.49:
            return [self.assign("q", self.pick([f"{indices[0]} * m", indices[-1], f"{indices[-1]} + p"]))]
        if roll < 0.55:
            return [self.assign("s", self.pick([f"s + {value}", f"min(s, {self.element(indices)})"]))]
        if roll < 0.58:
            return [f"put(&t, {value});" if self.c else f"call put(t, {value} + 0_8)"]
        if roll < 0.63:
            start = self.pick([self.at("w", "0"), self.at("a", f"{indices[0]} * m"), self.at("g", indices[0], "1")])
            count = self.pick(["m", "n", "m + 1"])
            return [f"fill(&{start}, {count}, {value});" if self.c else f"call fill({start}, {count}, {value} + 0_8)"]
        target = self.element(indices)
        return [self.assign(target, self.pick([value, value, f"{target} + {value}"]))]

    def condition(self, indices):
        index = self.pick(indices)
        return self.pick([f"{self.element(indices)} > 0", f"{index} > p", f"{index} == {indices[0]}", "p > 0"])

    def value(self, indices):
        terms = [self.element(indices) for _ in range(self.pick([1, 1, 2]))]
        return " + ".join([*terms, self.pick([*indices, *indices, "3", "t"])])

    def element(self, indices):
        """Mostly the subscripts that this array had before, so that many loops are independent."""
        name = self.pick("aabbggw")
        key = name, len(indices)
        if key not in self.usual or self.random.random() < 0.25:
            self.usual[key] = self.subscripts(name, indices)
        return self.at(name, *self.usual[key])

    def subscripts(self, name, indices):
        first, last = indices[0], indices[-1]
        small = [last, last, f"{last} + 1", f"{first} + {last}", "1", self.at("x", last), f"20 - {last}"]
        if name == "w":
            return [self.pick([last, last, f"{last} + 1", "0", "1", self.at("x", last)])]
        if name == "g":
            return [self.pick([first, first, f"{first} + 1", last]), self.pick(small)]
        row = self.pick(["m", "m", "(m + 1)", "n", "p", "12"])
        flat = [f"{first} * {row} + {last}", f"({first} + 1) * {row} + {last} - 1", f"{last} * {row} + {first}"]
        other = [first, first, f"{first} + p", f"2 * {first} + 1", f"n - {first}", f"{first} / 2", f"q + {last}"]
        return [self.pick([*flat, *flat, *other, *small])]
