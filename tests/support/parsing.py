"""Source text to a linked `Program`, in this process."""

from portwright.front.link import fortran_part, link
from portwright.source.files import CompileUnit, Language

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".C", ".hpp")


def unit_for(path, flags=()):
    language = (
        Language.C if path.suffix in (".c", ".h") else Language.CPP if path.suffix in CPP_SUFFIXES else Language.FORTRAN
    )
    return CompileUnit(path, language, tuple(flags))


def parse(tmp_path, text, name="t.c", flags=()):
    """`text` may be bytes. The program is `closed` when it has a main and lacks no function."""
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    unit = unit_for(path, flags)
    if unit.language is Language.FORTRAN:
        from portwright.front.fortran import parse_fortran

        program, errors = parse_fortran([unit], tmp_path, cache=False)
        if errors:
            raise errors[0]
        return link([fortran_part(program)], complete=True)
    from portwright.front.c.unit import parse_unit

    return link([parse_unit(unit, tmp_path)], complete=True)
