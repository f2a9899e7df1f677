"""What the lines that record a device port's data may record."""

from portwright.ir import tree as t
from portwright.verify.observing import _real_bytes


def test_a_structure_that_owns_a_vector_holds_addresses_and_is_not_recorded():
    vector = t.Array(t.INT, (t.Dim(None, None),), "vector")
    records = {"owner": (("n", t.INT), ("items", vector)), "pair": (("a", t.INT), ("b", t.INT))}
    program = t.Program((), {}, records=records)
    assert _real_bytes(program, t.Record("owner", "owner", plain=False)) is None
    assert _real_bytes(program, t.Record("pair", "pair")) == 0
