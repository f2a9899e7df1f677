"""A sum gets its rounding measured whatever its type, and however its statement is laid out."""

import subprocess

import pytest

from portwright.emit.candidate import Region
from portwright.emit.site import Site
from portwright.ir.walk import loops_in
from portwright.verify.shaking import shaken_text
from support.parsing import parse

COUNTING_ADD = """\
      real function pw_add32(old, new)
      real new
      pw_add32 = old + new + 100
      end
"""


def numbered(*lines):
    return "".join(f"{line:72}SEQ00010\n" for line in lines)


LOOPS = {
    "if.f90": ("do i = 1, 4\nif (i > 2) s = s + i ! why\nend do\n", 207),
    "semicolons.f90": ("do i = 1, 4; t = i; s = s - t; t = 0; end do\n", 390),
    "complex.f90": ("do i = 1, 4\nz = z + i\nend do\n", 410),
    "end.f": (numbered("      do 10 i = 1, 4", "   10 s = s + i"), 410),
    "if_end.f": (numbered("      do 10 i = 1, 4", "   10 if (i .gt. 2)", "     &  s = s + i"), 207),
    "target.f": ("\tdo i = 1, 4\n\tif (i .gt. 1) goto 5\n\tcycle\n5\ts = s\n\t1 + i\n\tend do\n", 309),
}


@pytest.mark.parametrize("name", LOOPS)
def test_each_addition_goes_through_the_probe(tmp_path, name):
    code, expected = LOOPS[name]
    head, tail = "      complex z\n      s = 0\n      z = 0\n", "      print *, nint(s + real(z))\n      end\n"
    program = parse(tmp_path, head + code + tail, name)
    function = program.functions[0]
    loop = next(loops_in(*function.body))
    site = Site(program, Region(function, (loop,), loop.span))
    (tmp_path / name).write_text(head + site.finish(shaken_text(site)) + tail + COUNTING_ADD)
    subprocess.run(["gfortran", name, "-o", "app"], cwd=tmp_path, check=True)
    assert int(subprocess.check_output([tmp_path / "app"])) == expected


COMPLEX_SUMS = {
    "double.c": ("#include <complex.h>", "double complex z = 0", "z += i + 2 * I", "creal(z), cimag(z)"),
    "float.c": ("#include <complex.h>", "float complex z = 0", "z = z + (i + 2 * I)", "creal(z), cimag(z)"),
    "standard.cpp": (
        "#include <complex>",
        "std::complex<double> z",
        "z += std::complex<double>(i, 2)",
        "z.real(), z.imag()",
    ),
}


@pytest.mark.parametrize("name", COMPLEX_SUMS)
def test_both_parts_of_a_complex_sum_go_through_the_probe(tmp_path, name):
    include, declaration, update, parts = COMPLEX_SUMS[name]
    head = (
        f"{include}\n#include <stdio.h>\n"
        "#define pw_add32(old, new) ((old) + (new) + 100)\n#define pw_add64 pw_add32\n"
        f"int main(void) {{\n{declaration};\n"
    )
    tail = f'\nprintf("%g %g", {parts});\n}}\n'
    program = parse(tmp_path, f"{head}for (int i = 1; i <= 4; i++) {{ {update}; }}{tail}", name)
    function = next(function for function in program.functions if function.name == "main")
    loop = next(loops_in(*function.body))
    site = Site(program, Region(function, (loop,), loop.span))
    (tmp_path / name).write_text(head + site.finish(shaken_text(site)) + tail)
    subprocess.run(["gcc" if name.endswith(".c") else "g++", "-O2", name, "-o", "app"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "app"]) == b"410 408"
