"""What C++ becomes. The standard headers are slow to read, so all cases share one file."""

import pytest

from portwright.ir import tree as t
from portwright.ir.check import check_program
from portwright.ir.walk import loops_in, walk
from support.parsing import parse
from support.sketch import sketch

PRELUDE = """
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <iostream>
#include <map>
#include <vector>
using Values = std::vector<double>;
namespace grid { constexpr int N = 8; }
class Box { int hidden; public: int n; Box(int k = 3) : n(k) {} int &at() { return n; } virtual void draw(); };
struct Logged { ~Logged() { std::cout << 1; } };
struct Pair { int a, b; };
template <class T, int K> T scaled(T x) { for (int i = 0; i < K; i++) x *= 2; return x; }
template <class T> void unused(T *a) { for (int i = 0; i < 4; i++) a[i] = 0; }
template <class F> void apply(F f) { f(1); }
void by_reference(const double &);
"""
PARAMETERS = "Values &v, int n, double x, double *p, double *q, Box &box, std::vector<bool> &bits"
CASES = {
    "v[n] = v.size();": "(*v)[u64(n)] = f64(@size((*v)));",
    "p = v.data();": "p = &(*v)[0];",
    "v.push_back(x);": "?listed((*v), x -> (*v));",
    "x = v.at(1);": "x = (*v)[(?throws() , 1)];",
    "Values w(n);": "[vector]f64 w = ?listed(u64(n));",
    "Values w = std::move(v);": "[vector]f64 w = ?listed((*v) -> (*v));",
    "std::array<int, grid::N> w;": "[(u64($grid::N) - 1)]i32 w;",
    "bits[1] = true;": "?listed((*bits), &(*bits), 1, 1 -> (*bits));",
    "n = bits[1];": "n = i32(?listed((*bits), &(*bits), 1));",
    "std::map<int, int> m; m[1]++;": "std::map<int, int> m = ?listed(); (*?listed(m, &m, 1 -> m)) += 1;",
    "for (auto &e : v) e = x;": "range pw_k = 0 < @size((*v)) by 1 {&f64 e = &(*v)[pw_k]; (*e) = x;}",
    "for (auto i = v.begin(); i != v.end(); ++i) *i = x;": (
        "iterator pw_k = 0 < @size((*v)) by 1 {*f64 i = &(*v)[pw_k]; (*i) = x;}"
    ),
    "x = std::max(x, std::abs(x));": "x = @max(x, @abs(x));",
    "std::swap(p, q);": "*f64 pw_temporary; ((pw_temporary = p , p = q) , q = pw_temporary);",
    "std::complex<double> z(x, 1.0); z *= z + x;": "c128 z = @cmplx(x, 1.0); z *= (z + c128(x));",
    "std::cin >> n;": "?io(std::cin, n -> std::cin, n);",
    "throw n;": "?throws(n);",
    "p = new double[n]; delete[] p;": "p = new(u64(n)); delete(p);",
    "box.at() = 2;": "(*at(&(*box))) = 2;",
    "box.draw();": "?unknown(&(*box));",
    "Box b;": "Box b; Box(&b, 3);",
    "Pair a, b = a; a = b;": "Pair a; Pair b = a; a = b;",
    "by_reference(x + 1.0);": "f64 pw_temporary; by_reference((pw_temporary = (x + 1.0) , &pw_temporary));",
    "void (*f)(int &) = nullptr; f(n);": "*void (int &) f = 0; ?unknown(f, &n);",
    "if (int k = n; k > 0) n = 1;": "{i32 k = n; if (k > 0) {n = 1;}}",
    "using Same = int &; ((Same)box.n)++;": "(*box).n += 1;",
    "x = (double)box.n + static_cast<double>(n & 1) + double(n);": "x = ((f64((*box).n) + f64((n & 1))) + f64(n));",
    "const double &most = std::max(p[0], x);": "&f64 most = ?listed(&p[0], &x);",
    "switch (n++; n) {}": "{?unknown(&n -> n); switch n }",
    "reinterpret_cast<long &>(x) = 1;": "(**i64(&x)) = 1;",
}
OTHERS = """
void instances() { scaled<float, 2>(1); scaled<double, 3>(1); }
struct Base { void *self() { return (void *)this; } };
void logged() { Logged each; }
void lambdas(int *a) { int k = 0; apply([&](int i) { a[i] = k; }); apply([=](int i) { a[i + k] = 0; }); k++; }
void guarded(int *a) { try { for (int i = 0; i < 4; i++) a[i] = 0; } catch (...) {} }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    cases = "".join(f"void case{rank}({PARAMETERS}) {{ {code} }}\n" for rank, code in enumerate(CASES))
    return parse(tmp_path_factory.mktemp("cpp"), PRELUDE + cases + OTHERS, name="t.cpp")


def named(program, name):
    return [function for function in program.functions if function.name == name]


def test_the_tree_obeys_its_rules(program):
    assert check_program(program) == []


@pytest.mark.parametrize("code", CASES)
def test_statements(program, code):
    assert sketch(named(program, f"case{list(CASES).index(code)}")[0]) == CASES[code]


def test_instances_of_a_template_share_their_loops(program):
    instances = named(program, "scaled")
    assert [f.template_arguments for f in instances] == [(("T", "float"), ("K", "2")), (("T", "double"), ("K", "3"))]
    loops = [loop for function in instances for loop in loops_in(*function.body)]
    assert loops[0].id == loops[1].id
    assert [(loop.stop.name, loop.stop.value) for loop in loops] == [("K", 2), ("K", 3)]


def test_loops_that_are_not_understood_are_still_there(program):
    assert sketch(named(program, "unused")[0]) == "while {} ?unknown() {} {}"
    assert len(list(loops_in(*named(program, "guarded")[0].body))) == 1


def test_methods_reach_members_through_this(program):
    method = named(program, "at")[0]
    assert sketch(method) == "return &(*this).n;"
    assert method.parameters[0].type.target.hidden == {"hidden"}


def test_a_cast_of_this_is_a_value(program):
    assert sketch(named(program, "self")[0]) == "return *void(this);"


def test_a_destructor_is_not_dropped(program):
    last = named(program, "logged")[0].body[-1].expr
    assert last.effect is t.Effect.UNKNOWN


def test_each_lambda_is_its_own_function_and_a_changing_copy_is_not_trusted(program):
    by_key = {function.key: function for function in program.functions}
    calls = [node for each in named(program, "apply") for node in walk(*each.body) if isinstance(node, t.Call)]
    assert [sketch(by_key[call.key]) for call in calls] == ["a[i] = k;", "?unknown(); a[(i + k)] = 0;"]
    assert {by_key[call.key].host for call in calls} == {"_Z7lambdasPi"}
