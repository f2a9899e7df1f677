import pytest

import portwright

SCATTER = """
#include <stdlib.h>
double a[100], b[100];
int at[100];
int main(int argc, char **argv) {
  #pragma omp parallel for
  for (int i = 0; i < 100; i++) b[i] = i;
  for (int i = 0; i < 100; i++) at[i] = argc > 1 ? i % atoi(argv[1]) : 0;
  if (argc > 1) {
    #pragma omp parallel for
    for (int i = 0; i < 100; i++)
      a[at[i]] += b[i];
  }
}
"""


@pytest.mark.slow
@pytest.mark.parametrize(("args", "status"), [("", "undecided"), ("100", "clean")])
def test_only_a_run_of_the_suspected_code_clears_it(tmp_path, args, status):
    (tmp_path / "t.c").write_text(SCATTER)
    assert portwright.check(tmp_path / "t.c", args=args).status == status


@pytest.mark.slow
def test_a_crash_while_lines_are_counted_clears_nothing(tmp_path):
    crashing = SCATTER.replace("  if (argc > 1) {", "#ifndef __clang__\n  abort();\n#endif\n  if (argc > 1) {")
    (tmp_path / "t.c").write_text(crashing)
    report = portwright.check(tmp_path / "t.c", args="100")
    assert report.status == "undecided" and "hung or crashed" in report.summary
