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
