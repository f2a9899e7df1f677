"""Directives that a macro passes to `_Pragma` as a string."""

from portwright.emit.cpu.dormant import asleep


def test_only_a_string_that_goes_to_a_pragma_is_a_directive():
    text = b'int n; DO_PRAGMA("omp parallel for") for (;;) puts("omp parallel for");'
    expected = b'int n; /* DO_PRAGMA("omp parallel for") */ for (;;) puts("omp parallel for");'
    assert asleep(text, but_simd=False) == expected
