from clang import cindex

from portwright.front.c import kinds


def test_the_numbers_are_libclangs():
    numbers = {name: value for name, value in vars(kinds).items() if isinstance(value, int)}
    assert len(numbers) > 80
    for name, number in numbers.items():
        is_type = name.startswith("TYPE_")
        kind = (
            cindex.TypeKind[name.removeprefix("TYPE_")]
            if is_type
            else cindex.CursorKind[name.replace("STMT_EXPR", "StmtExpr")]
        )
        assert kind.value == number, name
