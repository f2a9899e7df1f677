from support.auditing import assert_audit

HEAD = "#include <omp.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#define N 100\n"


def test_loops_and_their_clauses(tmp_path):
    text = r"""
double a[N][N], b[N], hist[8]; int idx[N];
void carried(double *x, int n) {
  #pragma omp parallel for
  for (int i = 1; i < n; i++) x[i] = x[i - 1]; // expect loop-dependence x
}
void flattened(double *x, int n, int ld) {
  #pragma omp parallel for
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++) x[i * ld + j] += x[(i - 1) * ld + j]; // expect loop-dependence x
  #pragma omp parallel for
  for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) x[i * ld + j] += x[i * ld + j - 1];
}
void only_for_some_arguments(double *x, int n, int k, int m) {
  #pragma omp parallel for
  for (int i = 0; i < n; i++) x[i + k] = x[i];
  #pragma omp parallel for
  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) x[i * 8 + j] = 0;
  #pragma omp parallel for
  for (int i = 0; i < n; i++) x[idx[i]] = i;
  #pragma omp parallel for
  for (int i = 1; i < n; i++) if (idx[i]) x[i] = x[i - 1];
  #pragma omp parallel for
  for (int i = 1; i < n; i += 2) x[i] = x[i - 1];
}
void temporaries(void) {
  int j; double t, w[4];
  #pragma omp parallel for default(none) shared(a, t, b, j) /* rows */
  for (int i = 0; i < N; i++) {
    t = b[i]; // expect missing-private t fixed
    for (int k = 0; k < N; k++) a[i][k] = t;
  }
  #pragma omp parallel for \
      schedule(static) // rows
  for (int i = 0; i < N; i++)
    for (j = 0; j < N; j++) a[i][j] = 0; // expect missing-private j fixed
  #pragma omp parallel for
  for (int i = 0; i < N; i++) {
    for (int k = 0; k < 4; k++) w[k] = a[i][k]; // expect missing-private w fixed
    b[i] = w[0] * w[3];
  }
}
double accumulators(double *total) {
  double sum = 0, top = 0, part = 0, product = 1;
  _Pragma("omp parallel for")
  for (int i = 0; i < N; i++) sum += b[i]; // expect missing-reduction sum fixed
  #pragma omp parallel for
  for (int i = 0; i < N; i++) if (b[i] > top) top = b[i]; // expect missing-reduction top fixed
  #pragma omp parallel for
  for (int i = 0; i < N; i++)
    *total += b[i]; // expect missing-reduction total fixed
  #pragma omp parallel for firstprivate(part)
  for (int i = 0; i < N; i++) part += b[i]; // expect missing-reduction part fixed
  #pragma omp parallel for reduction(+: sum, product)
  for (int i = 0; i < N; i++) { sum -= b[i]; product *= b[i]; } // expect wrong-reduction product fixed
  #pragma omp parallel for reduction(+: sum)
  for (int i = 0; i < N; i++) { sum += i; b[i] = sum; } // expect wrong-reduction sum
  #pragma omp parallel for reduction(+: total[0:8]) reduction(+: hist)
  for (int i = 0; i < N; i++) { total[i % 8] += b[i]; hist[0] += 1; }
  #pragma omp parallel for reduction(max: top)
  for (int i = 0; i < N; i++) {
    #pragma omp simd reduction(max: top)
    for (int k = 0; k < N; k++) if (a[i][k] > top) top = a[i][k];
  }
  #pragma omp parallel for
  for (int i = 0; i < N; i++) {
    #pragma omp simd reduction(*: product) // expect missing-reduction product fixed
    for (int k = 0; k < N; k++) product *= a[i][k];
  }
  #pragma omp parallel for
  for (int i = 0; i < N; i++)
    total[1] = total[1] + b[i] + i; // expect missing-reduction total
  return sum + top + part + product;
}
int first_and_last(int seed) {
  int i, last, kept = seed * 2, start = 5;
  #pragma omp parallel for private(start, kept)
  for (int k = 0; k < N; k++) { kept = k; idx[k] = kept + start; } // expect missing-firstprivate start fixed
  #pragma omp parallel for
  for (int k = 0; k < N; k++) last = k; // expect missing-lastprivate last fixed
  #pragma omp parallel for
  for (i = 0; i < N; i++) b[i] = 0; // expect missing-lastprivate i fixed
  return i + last + kept;
}
#define TEMPORARIES t, u
#define WIDTH 4
#define EVERY_ROW _Pragma("omp parallel for") for (int i = 0; i < N; i++)
void macros(void) {
  double t, u;
  #pragma omp parallel for private(TEMPORARIES)
  for (int i = 0; i < N; i++) { t = b[i]; u = t; b[i] = u; }
  #pragma omp simd safelen(WIDTH)
  for (int i = 4; i < N; i++) b[i] = b[i - 4];
  #pragma omp simd safelen(WIDTH)
  for (int i = 4; i < N; i++) b[i] = b[i - 3]; // expect unsafe-simd b fixed
  EVERY_ROW { t = b[i]; b[i] = t * t; } // expect missing-private t
#if 0
  #pragma omp parallel for
#endif
  for (int i = 1; i < N; i++) b[i] = b[i - 1];
}
void vectors_and_others(void) {
  int j = 0;
  #pragma omp simd
  for (int i = 0; i < N - 1; i++) b[i] = b[i + 1];
  #pragma omp parallel for collapse(2)
  for (int i = 0; i < N; i++) for (int k = 1; k < N; k++) a[i][k] = a[i][k - 1]; // expect loop-dependence a
  #pragma omp parallel for linear(j)
  for (int i = 0; i < N; i++) b[j++] = i;
  #pragma omp parallel for schedule(static, 2)
  for (int i = 0; i < N; i++) b[i / 2] += i;
  #pragma omp parallel for ordered
  for (int i = 1; i < N; i++) {
    #pragma omp ordered
    b[i] += b[i - 1];
  }
  #pragma omp parallel for ordered(1)
  for (int i = 1; i < N; i++) {
    #pragma omp ordered depend(sink: i - 1)
    b[i] += b[i - 1];
    #pragma omp ordered depend(source)
  }
  #pragma omp parallel for num_threads(1)
  for (int i = 1; i < N; i++) b[i] += b[i - 1];
}
"""
    fixed = assert_audit(tmp_path, HEAD + text, "t.c")
    assert "default(none) shared(a, b, j) private(t) /* rows */" in fixed
    assert "schedule(static) private(j) // rows" in fixed
    assert '_Pragma("omp parallel for reduction(+:sum)")' in fixed


def test_regions(tmp_path):
    text = r"""
double a[N + 1], b[N + 1]; int slots[64], total, mine; _Atomic int counted;
#pragma omp threadprivate(mine)
void take(void), give(void);
void steps(int n) {
  #pragma omp parallel
  {
    #pragma omp for nowait
    for (int i = 0; i < N; i++) a[i] = i;
    #pragma omp for
    for (int i = 0; i < N; i++) b[i] = a[i];
    #pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < N; i++) a[i] = i; // expect unsafe-nowait a fixed
    #pragma omp for schedule(dynamic)
    for (int i = 0; i < N; i++) b[i] = a[i];
  }
  #pragma omp parallel
  for (int step = 0; step < n; step++) {
    #pragma omp for
    for (int i = 1; i < N; i++) b[i] = a[i - 1];
    #pragma omp for nowait
    for (int i = 1; i < N; i++) a[i] = b[i]; // expect unsafe-nowait a fixed
  }
}
void one_thread(int flag) {
  #pragma omp parallel
  {
    int chosen = 0;
    #pragma omp master
    total = 0; // expect missing-barrier total fixed
    #pragma omp for reduction(+: total)
    for (int i = 0; i < N; i++) total += i;
    #pragma omp single
    { total++; chosen = 1; }
    if (chosen) b[0] = 1;
    if (omp_get_thread_num() == 0) a[0] = 1;
    #pragma omp master
    a[0] = 2;
    if (flag) {
      #pragma omp barrier
    } else
      slots[omp_get_thread_num()] = 1;
    mine++;
    counted++;
  }
  #pragma omp parallel
  slots[mine] = 1;
}
void exclusion(omp_lock_t *lock) {
  #pragma omp parallel
  {
    #pragma omp critical
    total++;
    #pragma omp barrier
    omp_set_lock(lock);
    total++;
    omp_unset_lock(lock);
    #pragma omp barrier
    #pragma omp atomic
    total++;
  }
  #pragma omp parallel
  { take(); total++; give(); }
  #pragma omp parallel
  {
    #pragma omp atomic
    total++; // expect wrong-lock total
    #pragma omp critical
    b[0] = total;
  }
  #pragma omp target teams distribute parallel for map(total)
  for (int i = 0; i < N; i++) {
    #pragma omp critical
    total++; // expect wrong-lock total
  }
  #pragma omp target teams distribute parallel for reduction(+: total)
  for (int i = 0; i < N; i++) total++;
}
void sections(void) {
  int ready = 0;
  #pragma omp parallel sections
  {
    { a[0] = 1; a[1] = a[0]; } // expect unprotected-access a
    #pragma omp section
    b[0] = a[1];
  }
  #pragma omp parallel sections num_threads(2)
  {
    { a[0] = 1;
      #pragma omp atomic write seq_cst
      ready = 1;
    }
    #pragma omp section
    { for (int seen = 0; !seen;) {
        #pragma omp atomic read seq_cst
        seen = ready;
      }
      a[0] = 2;
    }
  }
}
void pipeline(void) {
  #pragma omp parallel for schedule(static)
  for (int i = 1; i < 60; i++) {
    while (i > 1 && !slots[i - 1]) {
      #pragma omp flush
    }
    slots[i] = 1;
    slots[i - 1] = 0;
  }
}
static void bump(void) { static int calls; calls = calls * 3 + 1; }
static void bump_safely(void) {
  #pragma omp atomic
  total++;
}
void callees(void) {
  #pragma omp parallel
  { bump(); bump_safely(); } // expect unprotected-access calls
}
void orphaned(double *work, int me) {
  double t;
  slots[me] = 1;
  #pragma omp for
  for (int i = 0; i < N; i++) {
    t = a[i]; work[0] = t; b[i] = work[0];
    total += i; // expect missing-reduction total fixed
  }
}
"""
    assert_audit(tmp_path, HEAD + text, "t.c")


def test_tasks(tmp_path):
    text = r"""
int a[N], grid[N][N];
int unwaited(void) {
  int x = 0, y = 0, z = 0, lost = 0;
  #pragma omp task shared(x) depend(out: x)
  x = 1;
  #pragma omp task shared(y)
  y = 1; // expect task-race y fixed
  #pragma omp task shared(x, z) depend(in: x) depend(out: z)
  z = x;
  #pragma omp taskwait depend(in: z)
  printf("%d %d %d", x, y, z);
  #pragma omp task
  lost = 1; // expect missing-shared lost fixed
  #pragma omp taskwait
  return lost;
}
int grandchild(void) {
  int x = 0, y = 0;
  #pragma omp taskgroup
  #pragma omp task shared(y)
  {
    #pragma omp task shared(y)
    y = 1;
  }
  #pragma omp task shared(x)
  {
    #pragma omp task shared(x)
    x = 1; // expect task-race x
  }
  #pragma omp taskwait
  return x + y;
}
void in_loops(void) {
  int j, count = 0, chained = 0;
  #pragma omp parallel
  #pragma omp single
  {
    for (int i = 0; i < N; i++) {
      int own = i;
      #pragma omp task
      { own++; a[i] = own; }
      #pragma omp task
      count++; // expect task-race count fixed
      #pragma omp task depend(inout: chained)
      chained++;
    }
    #pragma omp taskloop
    for (int i = 0; i < N; i++)
      for (j = 0; j < N; j++) grid[i][j] = 0; // expect missing-private j fixed
  }
}
"""
    assert_audit(tmp_path, HEAD + text, "t.c")


def test_maps(tmp_path):
    text = r"""
static double directions(int n) {
  double *x = calloc(n, sizeof *x), *y = calloc(n, sizeof *y), z[N], scratch[N];
  #pragma omp target map(from: x[0:n]) map(to: y[0:n], z) map(alloc: scratch)
  for (int i = 0; i < n; i++) {
    scratch[i] = x[i]; // expect wrong-map x fixed
    y[i] = scratch[i];
    z[0] = 1;
  }
  return y[0] + z[1]; // expect wrong-map y fixed
}
static double unmapped(double *x, double *y, int n) {
  double last = 0;
  #pragma omp target map(y[0:n - 1])
  {
    x[0] = 1; // expect missing-map x
    for (int i = 0; i < n; i++) y[i] = 0; // expect wrong-map y
    last = 2; // expect missing-map last fixed
  }
  return last;
}
static void updates(double *x, double *y, double *z, int n) {
  #pragma omp target data map(x[0:n], y[0:n], z[0:n])
  {
    y[0] = z[0] = 1;
    #pragma omp target update to(z[0:1])
    #pragma omp target
    for (int i = 0; i < n; i++) z[i] = x[i] = y[i] + z[i]; // expect missing-map y fixed
    #pragma omp target update from(z[0:n])
    printf("%g %g", x[0], z[0]); // expect missing-map x fixed
  }
}
static void mapped_by_caller(double *x) {
  #pragma omp target
  x[0] = 1;
}
int main(void) {
  double x[N], y[N], z[N];
  updates(x, y, z, N);
  #pragma omp target data map(x)
  mapped_by_caller(x);
  return directions(N) + unmapped(x, y, N);
}
"""
    assert_audit(tmp_path, HEAD + text, "t.c")


def test_cpp(tmp_path):
    text = r"""
#include <atomic>
#include <mutex>
#include <vector>
template <class T> T total(const std::vector<T> &v) {
  T sum = 0;
  #pragma omp parallel for
  for (size_t i = 0; i < v.size(); i++) sum += v[i]; // expect missing-reduction sum fixed
  return sum;
}
double both(std::vector<double> &v, std::vector<int> &w) { return total(v) + total(w); }
void shift(std::vector<double> &v, double &out, int n) {
  #pragma omp parallel for
  for (int i = 1; i < n; i++) v[i] = v[i - 1]; // expect loop-dependence v
  #pragma omp parallel for reduction(+: out)
  for (int i = 0; i < n; i++) out += v[i];
  #pragma omp parallel for
  for (double &x : v) x *= 2;
}
int guarded(int n) {
  std::mutex mutex; std::atomic<int> hits(0); int count = 0, t;
  #pragma omp parallel for private(t)
  for (int i = 0; i < n; i++) {
    auto set = [&] { t = i; };
    set();
    hits++;
  }
  #pragma omp parallel for
  for (int i = 0; i < n; i++) { std::lock_guard<std::mutex> guard(mutex); count++; }
  return count + hits;
}
"""
    assert_audit(tmp_path, text, "t.cpp")
