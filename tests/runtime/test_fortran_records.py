import struct
import subprocess
from pathlib import Path

from portwright import runtime

HEADERS = Path(runtime.__file__).parent / "fortran"

WRITER = """
integer :: v(25)
v = [(i, i = 1, 25)]
open (10, file='theirs.bin', form='unformatted')
write (10) v
write (10) v(:10)
write (10) 7
end
"""
MAIN = """
#include <thread>
#include "files.h"
#include "unformatted.h"
#include "write.h"
void report(int);
int main() {
    pw::Fixed<int, 25> v;
    int first, last;
    pw::open(10).file("theirs.bin").form("unformatted");
    pw::read_unformatted(10) >> first;
    pw::backspace(10);
    pw::read_unformatted(10) >> v;
    pw::read_unformatted(10);
    pw::read_unformatted(10) >> last;
    pw::open(10).file("ours.bin").form("unformatted");
    pw::write_unformatted(10) << v;
    pw::write_unformatted(10) << pw::section(v, pw::range(first, 10));
    pw::write_unformatted(10) << last;

    pw::open(11).file("lines.txt");
    std::thread other(report, 1);
    for (int i = 0; i < 300; ++i) pw::write(11, "(3i2)") << 2 << 2 << 2;
    other.join();
}
"""
OTHER = """
#include "write.h"
void report(int n) { for (int i = 0; i < 300; ++i) pw::write(11, "(3i2)") << n << n << n; }
"""


def test_split_records_are_gfortrans_and_units_are_shared_by_threads_and_files(tmp_path):
    for name, text in {"writer.f90": WRITER, "main.cpp": MAIN, "other.cpp": OTHER}.items():
        (tmp_path / name).write_text(text)
    flags = ["-std=c++17", "-pthread", "-DPW_MAX_SUBRECORD_LENGTH=40", f"-I{HEADERS}"]
    subprocess.run(["gfortran", "-fmax-subrecord-length=40", "writer.f90", "-o", "writer"], cwd=tmp_path, check=True)
    subprocess.run(["g++", *flags, "main.cpp", "other.cpp", "-o", "main"], cwd=tmp_path, check=True)
    for program in ("./writer", "./main"):
        subprocess.run([program], cwd=tmp_path, check=True, timeout=60)

    theirs = (tmp_path / "theirs.bin").read_bytes()
    assert struct.unpack_from("i", theirs) == (-40,)
    assert (tmp_path / "ours.bin").read_bytes() == theirs
    assert sorted((tmp_path / "lines.txt").read_text().splitlines()) == [" 1 1 1"] * 300 + [" 2 2 2"] * 300
