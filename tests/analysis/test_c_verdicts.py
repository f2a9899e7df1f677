"""Each case is a small C program and the right verdict for its first loop, or the one marked HERE."""

import pytest

from portwright.ir.printer import print_expr
from portwright.source.files import Language
from support.verdicts import describe, loops_of, marked_loop

PRELUDE = """#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
double A[900], B[900], M[30][30]; int K[900];
"""


def body(text, parameters="int n, int m"):
    return f"double f({parameters}) {{ int i, j, k = 0; double s = 0, t = 0;\n{text}\nreturn 0; }}\n"


EACH = "for (i = 0; i < n; i++) "
PAIRS = "struct { double x, y; } z[99][8]; void g(double *r, int m) { for (int j = 0; j < m; j++) r[j] = j; }\n"
SUBSCRIPTS = {
    "plain": (body(EACH + "A[i] = B[i + 1];"), "parallel"),
    "recurrence": (body(EACH + "A[i + 1] = A[i];"), "serial dependence"),
    "anti": (body(EACH + "A[i] = A[i + 10];"), "serial dependence"),
    "odd and even": (body("for (i = 0; i < n; i += 2) A[i] = A[i + 1];"), "parallel"),
    "downward": (body("for (i = n; i > 0; i -= 3) A[i] = A[i - 1];"), "parallel"),
    "not equal": (body("for (size_t u = 0; u != n; u++) A[u] = 1;", "size_t n"), "parallel"),
    "reversal": (
        body("for (i = 0; i < n / 2; i++) { t = A[i]; A[i] = A[n-1-i]; A[n-1-i] = t; }"),
        "parallel private(t)",
    ),
    "reversal too far": (body(EACH + "A[i] = A[n - 1 - i];"), "serial dependence"),
    "symbolic distance": (body(EACH + "A[i] = A[i + m];"), "guarded"),
    "symbolic stride": (body(EACH + "A[i * m] += 1;"), "guarded"),
    "half index": (body(EACH + "A[i / 2] = B[i];"), "serial dependence"),
    "modulo": (body(EACH + "A[i % 7] = B[i];"), "serial dependence"),
    "flattened": (body(EACH + "for (j = 0; j < m; j++) A[i * m + j] = 0;"), "parallel private(j)"),
    "quotient and remainder": (
        body(EACH + "{ j = i / m; k = i % m; M[j][k] += 1; A[j * m + k] = j; }"),
        "parallel private(j) private(k)",
    ),
    "quotient and another remainder": (body(EACH + "M[i / m][i % (m + 1)] = i;"), "unknown unknown-subscript"),
    "quotient and remainder, transposed": (
        body(EACH + "M[i / m][i % m] = M[i % m][i / m];"),
        "unknown unknown-subscript",
    ),
    "quotient and remainder of the next": (body(EACH + "M[i/m][i%m] = M[(i+1)/m][(i+1)%m];"), "serial dependence"),
    "quotient with another stride": (body(EACH + "A[i / m * n + i % m] = i;"), "unknown unknown-subscript"),
    "blocked by hand": (
        body("for (k = 0; k < n; k += 8) for (i = k; i < k + 8 && i < n; i++) A[i] = k;"),
        "parallel private(i)",
    ),
    "second bound that may not be readable": (
        body("for (i = 0; i < n && i < *p; i++) A[i] = 0;", "int n, int *p"),
        "unknown not-counted",
    ),
    "blocks that overlap": (
        body("for (k = 0; k < n; k += 8) for (i = k; i < k + 9 && i < n; i++) A[i] = k;"),
        "serial dependence",
    ),
    "flattened halo": (
        body(EACH + "for (j = 1; j <= m; j++) { k = i * (m + 2); A[k + j] = A[k + j - 1]; A[k + m + 1] = 0; }"),
        "parallel private(j) private(k)",
    ),
    "flattened last column": (body(EACH + "A[i * m + m - 1] = A[i * m];"), "guarded"),
    "row wider than stride": (
        body(EACH + "for (j = 0; j < m; j++) A[i * ld + j] = 0;", "int n, int m, int ld"),
        "guarded private(j)",
    ),
    "row always too wide": (body(EACH + "for (j = 0; j <= m; j++) A[i * m + j] = i;"), "unknown unknown-subscript"),
    "flattened recurrence": (
        body(EACH + "for (j = 0; j < m; j++) A[(i+1) * m + j] = A[i * m + j];"),
        "serial dependence",
    ),
    "plane size in a variable": (
        body("int p = n * m;\nfor (k = 0; k < 9; k++) " + EACH + "for (j = 0; j < m; j++) A[k*p + i*m + j] = 0;"),
        "parallel private(i) private(j)",
    ),
    "stride set before": (
        body("int ld = m + 1;\n" + EACH + "for (j = 0; j < m; j++) A[i*ld + j] = 0;"),
        "parallel private(j)",
    ),
    "stride changed by a pointer": (
        body("int ld = m, *p = &ld; *p = n;\n" + EACH + "for (j = 0; j < m; j++) A[i*ld + j] = 0;"),
        "guarded private(j)",
    ),
    "outer loop separates": (
        body("for (k = 0; k < n; k++)\nfor (i = k + 1; i < n; i++) /* HERE */ M[i][0] -= M[k][0];"),
        "parallel",
    ),
    "blocked": (
        body("for (i = 0; i < n; i += m) for (j = i; j < (i + m < n ? i + m : n); j++) A[j] += 1;"),
        "parallel private(j)",
    ),
    "stepped inner counter": (
        body(EACH + "{ k = i * m; for (j = 0; j < m; j++) A[k++] = 0; }"),
        "parallel private(j) private(k)",
    ),
    "stepped inner pointer": (
        body(EACH + "{ double *p = A + i*m; for (j = 0; j < m; j++) *p++ = 0; }"),
        "parallel private(j)",
    ),
    "stepped counter": (body(EACH + "if (B[i] > 0) A[k++] = B[i];"), "serial induction"),
    "gather": (body(EACH + "A[i] = B[K[i]];"), "parallel"),
    "gather in place": (body(EACH + "A[i] = A[K[i]];"), "unknown unknown-subscript"),
    "scatter": (body(EACH + "A[K[i]] = B[i];"), "serial indirect-store"),
    "narrow index": (body(EACH + "A[(unsigned char)i] = B[i];"), "unknown unknown-subscript"),
    "narrow temporary": (body(EACH + "{ unsigned char c = i; A[c] = B[i]; }"), "unknown unknown-subscript"),
    "narrow counter": (body("for (unsigned char c = 0; c != n; c++) A[c] = 1;"), "serial changing-bounds"),
    "unsigned wrap": (
        body("for (unsigned u = 0; u < 9; u++) A[u * 2147483648u * 2u] = u;"),
        "unknown unknown-subscript",
    ),
    "unsigned minus one": (body("for (unsigned u = 1; u < 900; u++) A[u] = A[u + 4294967295u];"), "serial dependence"),
    "off the end of a row": (body(EACH + "for (j = 0; j < 30; j++) M[i][j] = M[i][j - 1];"), "unknown out-of-bounds"),
    "pointer runs over rows": (
        body("for (i = 0; i < 9; i++) { double *p = M[i]; p[30] = p[0]; }"),
        "unknown unknown-subscript",
    ),
    "pairs filled as plain numbers": (PAIRS + body(EACH + "g((double *)z[i], 16); /* HERE */"), "parallel"),
    "pairs overrun": (PAIRS + body(EACH + "g((double *)z[i], 17); /* HERE */"), "unknown unknown-subscript"),
    "memset of a row": (body(EACH + "memset(&A[i * m], 0, m * sizeof(double));"), "parallel"),
    "size macro": ("#define D 3\n" + body(EACH + "{ A[D*i] = 0; A[D*i + 2] = 1; }"), "parallel fixed"),
    "offset macro": ("#define OFF 0\n" + body(EACH + "A[i] = A[i + OFF] + 1;"), "parallel fixed"),
}

COPIES = {
    "temporary": (body(EACH + "{ t = B[i]; A[i] = t * t; }"), "parallel private(t)"),
    "set on both paths": (body(EACH + "{ if (B[i] > 0) t = 1; else t = 2; A[i] = t; }"), "parallel private(t)"),
    "set on one path": (body(EACH + "{ if (B[i] > 0) t = 1; A[i] = t; }"), "serial carried-scalar"),
    "set in a loop that may be empty": (
        body(EACH + "{ for (j = 0; j < K[i]; j++) t = j; A[i] = t; }"),
        "serial carried-scalar",
    ),
    "skipped by continue": (body(EACH + "{ if (B[i] > 0) continue; t = i; } A[0] = t;"), "serial last-value"),
    "skipped by goto": (body(EACH + "{ if (B[i] > 0) goto use; t = i; use: A[i] = t; }"), "serial carried-scalar"),
    "read afterwards": (body(EACH + "{ t = B[i]; A[i] = t; } B[0] = t + i;"), "parallel last(i) last(t)"),
    "last match": (body(EACH + "if (B[i] > 0) k = i; K[0] = k;"), "serial last-value"),
    "read through a pointer afterwards": (
        body("double *p = &t;\n" + EACH + "{ t = B[i]; A[i] = t; } B[0] = *p;"),
        "parallel last(t)",
    ),
    "work array": (
        body(
            "double w[64];\n" + EACH + "{ for (j = 0; j < m; j++) w[j] = j; for (j = 1; j < m; j++) A[i] += w[j-1]; }"
        ),
        "parallel private(j) private(w)",
    ),
    "work array partly written": (
        body("double w[64];\n" + EACH + "{ for (j = 0; j < 8; j++) if (B[i+j] > 0) w[j] = i; A[i] = w[3]; }"),
        "serial dependence",
    ),
    "work array read first": (
        body("double w[2] = {0};\n" + EACH + "{ A[i] = w[0]; w[0] = B[i]; }"),
        "serial dependence",
    ),
    "work array left early": (
        body("double w[8];\n" + EACH + "{ for (j = 0; j < 8; j++) { if (B[i+j] < 0) break; w[j] = i; } A[i] = w[7]; }"),
        "serial dependence",
    ),
    "work array with fixed part": (
        body("double w[2] = {1, 2};\n" + EACH + "{ w[0] = i; A[i] = w[0] + w[1]; }"),
        "parallel first(w)",
    ),
    "work recurrence": (
        body("double w[9];\n" + EACH + "{ w[0] = i; for (j = 1; j < 9; j++) w[j] = w[j-1] * 2; A[i] = w[8]; }"),
        "parallel private(j) private(w)",
    ),
    "work array of varying length": (
        body(
            "double w[99];\n"
            + EACH
            + "{ for (j = 0; j < K[i]; j++) w[j] = i; for (j = 0; j < K[i]; j++) A[i] += w[j]; }"
        ),
        "parallel private(j) private(w)",
    ),
    "large work array": (
        body(
            "static double w[4000000];\n"
            + EACH
            + "{ for (j = 0; j < m; j++) w[j] = j; for (j = 0; j < m; j++) A[i] += w[j]; }"
        ),
        "parallel private(j) heap(w)",
    ),
    "sum": (body(EACH + "s = s + A[i] - B[i];"), "parallel +(s)"),
    "sum subtracted": (body(EACH + "s = A[i] - s;"), "serial carried-scalar"),
    "product": (body(EACH + "s *= A[i];"), "parallel *(s)"),
    "mixed operators": (body(EACH + "{ s *= A[i]; s += 1; }"), "serial carried-scalar"),
    "max by if": (body(EACH + "if (fabs(A[i]) > s) s = fabs(A[i]);"), "parallel max(s)"),
    "min by select": (body(EACH + "s = s < A[i] ? s : A[i];"), "parallel min(s)"),
    "max by call": (body(EACH + "s = fmax(s, A[i]);"), "parallel max(s)"),
    "max with its place": (body(EACH + "if (A[i] > s) { s = A[i]; k = i; }"), "serial carried-scalar"),
    "max of another value": (body(EACH + "if (A[i] > s) s = B[i];"), "serial carried-scalar"),
    "logical": (body(EACH + "k = k || A[i] > 0;"), "parallel ||(k)"),
    "running sum": (body(EACH + "{ s += A[i]; B[i] = s; }"), "serial carried-scalar"),
    "sum uses itself": (body(EACH + "s += s * A[i];"), "serial carried-scalar"),
    "truncated sum": (body(EACH + "k += A[i];"), "serial carried-scalar"),
    "truncated sum, spelled out": (body(EACH + "k = k + A[i];"), "serial carried-scalar"),
    "sum seen through a pointer": (
        body("double *p = &s;\n" + EACH + "{ s += A[i]; B[i] = *p; }"),
        "serial shared-storage",
    ),
    "histogram": (body(EACH + "A[K[i]] += B[i];"), "parallel +(A)"),
    "histogram of unknown size": (
        body(EACH + "h[c[i]]++;", "int n, int *restrict h, int *restrict c"),
        "parallel +(h):atomic",
    ),
    "histogram on the heap": (
        body("int *h = calloc(m, sizeof(int));\n" + EACH + "h[K[i]]++; K[0] = h[0];"),
        "parallel +(h):buffer",
    ),
    "sum into a member": (
        "struct R { double e; };\n" + body(EACH + "r->e += i;", "int n, struct R *r"),
        "parallel +(r->e):element",
    ),
    "sum into an element": (body(EACH + "A[n] -= A[i];"), "parallel +(A[n]):element"),
    "sum into an element that is read": (body(EACH + "A[3] -= A[i];"), "serial dependence"),
}

GRID = "struct G { int n, ld; double *u, *v; };\n"
ALIASES = {
    "arguments": (body(EACH + "a[i] = b[i];", "int n, double *a, double *b"), "guarded"),
    "restrict": (body(EACH + "a[i] = b[i+1];", "int n, double *restrict a, double *restrict b"), "parallel"),
    "other types": (body(EACH + "a[i] = b[i+1];", "int n, double *a, int *b"), "parallel"),
    "bytes": (body(EACH + "a[i] = b[i+1];", "int n, double *a, char *b"), "guarded"),
    "argument and global": (body(EACH + "a[i] = B[i+1];", "int n, double *a"), "guarded"),
    "own allocation": (body("double *w = malloc(8 * n);\n" + EACH + "w[i] = a[i+1];", "int n, double *a"), "parallel"),
    "shifted copy of a pointer": (body("double *p = A + 1;\n" + EACH + "p[i] = A[i];"), "guarded"),
    "bound through a pointer": (body("for (i = 0; i < *n; i++) a[i] = 0;", "int *n, int *a"), "guarded"),
    "members": (GRID + body("for (i = 0; i < g->n; i++) g->u[i] = g->v[i];", "struct G *g"), "guarded"),
    "rows": (body(EACH + "for (j = 0; j < m; j++) r[i][j] = 0;", "int n, int m, double **r"), "guarded private(j)"),
    "rows by index array": (body(EACH + "r[K[i]][0] = i;", "int n, double **r"), "serial indirect-store"),
    "variable length": (
        body(EACH + "for (j = 0; j < m; j++) v[i][j] = 0;", "int n, int m, double v[n][m]"),
        "parallel private(j)",
    ),
    "sparse product": (
        body(
            EACH + "{ s = 0; for (j = r[i]; j < r[i+1]; j++) s += x[c[j]]; y[i] = s; }",
            "int n, int *r, int *c, double *x, double *y",
        ),
        "guarded private(j) private(s)",
    ),
    "callers pass distinct arrays": (
        "void g(double *a, double *b) { for (int i = 0; i < 99; i++) a[i] = b[i+1]; }\nint main(void) { g(A, B); }",
        "parallel",
    ),
    "one caller overlaps them": (
        "void g(double *a, double *b) { for (int i = 0; i < 99; i++) a[i] = b[i+1]; }\n"
        "int main(void) { g(A, B); g(A, A); }",
        "guarded",
    ),
    "callers are not all seen": (
        "void g(double *a, double *b) { for (int i = 0; i < 99; i++) a[i] = b[i+1]; }\nvoid h(void) { g(A, B); }",
        "guarded",
    ),
    "allocation wrapper": (
        "static void *get(void) { void *p = malloc(800); return p; }\n"
        "int main(void) { double *a = get(), *b = get(); for (int i = 0; i < 99; i++) a[i] = b[i+1]; }",
        "parallel",
    ),
    "wrapper that reuses memory": (
        "static void *get(void) { static void *p; if (!p) p = malloc(800); return p; }\n"
        "int main(void) { double *a = get(), *b = get(); for (int i = 0; i < 99; i++) a[i] = b[i+1]; }",
        "guarded",
    ),
    "swapped buffers": (
        body(
            "double *p = A, *q = B;\nwhile (m--) { double *x = p; p = q; q = x;\n"
            + EACH
            + "/* HERE */ p[i] = q[i+1]; }"
        ),
        "guarded",
    ),
    "union": (
        "union U { int a[9]; int b[9]; } u;\n" + body("for (i = 0; i < 8; i++) u.a[i] = u.b[i+1];"),
        "unknown unknown-subscript",
    ),
    "bit fields": (
        "struct F { int a : 3, b : 3; } x[99];\n" + body(EACH + "x[i].a = x[i+1].b;"),
        "unknown unknown-subscript",
    ),
    "fields": ("struct P { double a, b; } x[99];\n" + body(EACH + "x[i].a = x[i+1].b;"), "parallel"),
}

CONTROL = {
    "maths": (body(EACH + "A[i] = sqrt(B[i]) + pow(B[i], 2);"), "parallel"),
    "visible callee": (
        "void g(double *r, int m) { int j = 0; r[0] = r[m-1] + j; }\n" + body(EACH + "g(&A[i*4], 4);"),
        "parallel",
    ),
    "callee overlaps": ("void g(double *r) { r[0] = r[4]; }\n" + body(EACH + "g(&A[i*4]);"), "serial dependence"),
    "index function": (
        "static int at(int i, int j, int m) { return i * m + j; }\n"
        + body(EACH + "for (j = 0; j < m; j++) A[at(i, j, m)] = 0;"),
        "parallel private(j)",
    ),
    "output argument": (
        "void g(double x, double *y) { *y = x; }\n" + body(EACH + "{ g(B[i], &t); A[i] = t; }"),
        "parallel private(t)",
    ),
    "callee with a static": (
        "int g(void) { static int c; return c++; }\n" + body(EACH + "A[i] = g();"),
        "serial carried-scalar",
    ),
    "callee with a global temporary": (
        "double w; double g(int x) { w = x; return w; }\n" + body(EACH + "A[i] = g(i);"),
        "serial shared-work-array",
    ),
    "rand": (body(EACH + "A[i] = rand();"), "serial hidden-state"),
    "output": (body(EACH + 'printf("%d", i);'), "serial input-output"),
    "integer flag": (body(EACH + "if (B[i] < 0) k = 1; A[0] = k;"), "parallel ||(k)"),
    "integer flag that is never used": (body(EACH + "if (B[i] < 0) m = 1;"), "parallel private(m)"),
    "integer flag set both ways": (
        body(EACH + "{ if (B[i] < 0) k = 1; if (B[i] > 9) k = 0; } A[0] = k;"),
        "serial last-value",
    ),
    "output behind a flag": (body(EACH + '{ if (m) printf("%d", i); A[i] = 0; }'), "guarded"),
    "allocation": (body(EACH + "p[i] = malloc(8);", "int n, void **p"), "serial allocation"),
    "unseen callee": ("double g(int);\n" + body(EACH + "A[i] = g(i);"), "unknown unknown-call"),
    "recursion": (
        "int g(int x) { return x ? g(x - 1) + K[0]++ : 0; }\n" + body(EACH + "A[i] = g(i);"),
        "unknown unknown-call",
    ),
    "assert": (body(EACH + "{ assert(B[i] >= 0); A[i] = 0; }"), "parallel"),
    "break": (body(EACH + "{ if (B[i] < 0) break; A[i] = 0; }"), "serial early-exit"),
    "return": (body(EACH + "if (B[i] < 0) return 1;"), "serial early-exit"),
    "goto out": (body(EACH + "if (B[i] < 0) goto out; out: ;"), "serial early-exit"),
    "exit": (body(EACH + "{ if (B[i] < 0) exit(1); A[i] = 0; }"), "serial early-exit"),
    "inner break": (body(EACH + "for (j = 0; j < m; j++) { if (B[j] < 0) break; A[i] += 1; }"), "parallel private(j)"),
    "inner while": (body(EACH + "{ t = B[i]; while (t > 1) t /= 2; A[i] = t; }"), "parallel private(t)"),
    "inner goto loop": (
        body(EACH + "{ k = i; again: A[k] = 0; k++; if (k < m) goto again; }"),
        "unknown unknown-subscript",
    ),
    "index changed": (body(EACH + "{ A[i] = 0; if (B[i] > 0) i++; }"), "serial changing-bounds"),
    "bound changed": (body(EACH + "{ A[i] = 0; n = m; }"), "serial changing-bounds"),
    "bound changed by a callee": (
        "int e; void g(void) { e = 3; }\n" + body("for (i = 0; i < e; i++) g();"),
        "serial changing-bounds",
    ),
    "bound in the array": (body("for (i = 0; i < K[0]; i++) K[i] = 0;"), "serial changing-bounds"),
    "while": (body("while (k < n) A[k++] = 0;"), "unknown not-counted"),
    "volatile": (body("volatile int v = 0;\n" + EACH + "A[i] = v;"), "unknown volatile"),
}

LARGEST = body(EACH + "s = max(s, A[i]); B[0] = s;")
VECTOR = "typedef struct { int n; double *d; } V; static double get(V v, int i) { return v.d[i]; }\n"
DISGUISES = {
    "thread-local": ("_Thread_local double c;\n" + body(EACH + "A[i] = c;"), "serial thread-local"),
    "static inside": (body(EACH + "{ static double u; u = B[i]; A[i] = u; }"), "serial shared-work-array"),
    "start overwritten": (body("for (i = K[0]; i < n; i++) K[i] = 7;"), "serial changing-bounds"),
    "own maximum": ("double max(double a, double b) { return a > b ? a : b; }\n" + LARGEST, "parallel max(s)"),
    "own maximum by if": (
        "double max(double a, double b) { if (a < b) { return b; } return a; }\n" + LARGEST,
        "parallel max(s)",
    ),
    "only called max": (
        "double max(double a, double b) { return fabs(a) > fabs(b) ? a : b; }\n" + LARGEST,
        "serial carried-scalar",
    ),
    "maximum that decides effects": (
        "double g(int i) { B[i] += 1; return A[i]; }\n" + body(EACH + "if (g(i) > s) s = g(i);"),
        "serial carried-scalar",
    ),
    "pure but reads what is written": (
        "// portwright: pure\ndouble g(int i) { return A[i - 1]; }\n" + body(EACH + "A[i] = g(i);"),
        "serial dependence",
    ),
    "pure with a counter beside its data": (
        "struct { int calls; double a[900]; } G;\n// portwright: pure\n"
        "double g(int i) { G.calls++; return G.a[i - 1]; }\n" + body(EACH + "G.a[i] = g(i);"),
        "serial dependence",
    ),
    "pure with a cache": (
        "// portwright: pure\ndouble g(int i) { static double c; if (!c) c = 2; return c * i; }\n"
        + body(EACH + "A[i] = g(i);"),
        "parallel",
    ),
    "allocator that keeps its result": (
        "static double *H; static double *get(int n) { return malloc(8 * n); }\n"
        "static double *keep(int n) { double *p = get(n); H = p; return p; }\n"
        + body("double *q = keep(n);\n" + EACH + "q[i + 1] = H[i];"),
        "guarded",
    ),
    "structure by value": (VECTOR + body(EACH + "a.d[i] = get(b, i);", "int n, V a, V b"), "guarded"),
    "recurrence through a copy": (VECTOR + body(EACH + "a.d[i + 1] = get(a, i);", "int n, V a"), "serial dependence"),
    "periodic neighbour": (
        body(EACH + "{ k = i + 1; if (k == n) k = 0; v[i] = u[k]; }", "int n, double *u, double *v"),
        "guarded private(k)",
    ),
    "bits shifted out": (body("for (unsigned u = 0; u < n; u++) A[(u << 23) >> 23] = u;"), "unknown unknown-subscript"),
    "packed triangle": (
        body(EACH + "for (j = 0; j <= i; j++) A[i * (i + 1) / 2 + j] = 0;"),
        "unknown unknown-subscript",
    ),
    "address kept": (
        body("double w[3];\n" + EACH + "{ w[0] = i; p[i] = w; }", "int n, double **p"),
        "serial shared-work-array",
    ),
    "truth that starts as 1": (body("k = 1;\n" + EACH + "k = k && A[i] > 0; K[0] = k;"), "parallel &&(k)"),
    "truth that may not": (body(EACH + "if (K[i]) m = m && A[i] > 0; K[0] = m;"), "guarded &&(m)"),
    "parity of wide values": (body("_Bool b = 0;\n" + EACH + "b ^= K[i]; K[0] = b;"), "serial carried-scalar"),
    "safe with a shared result": (
        "void g(int, double *);\n" + body("// portwright: safe\n" + EACH + "{ g(i, &t); A[i] = t; }"),
        "serial carried-scalar",
    ),
    "safe with its own result": (
        "void g(int, double *);\n" + body("// portwright: safe\n" + EACH + "{ t = 0; g(i, &t); A[i] = t; }"),
        "parallel last(t)",
    ),
    "clamped store": (body(EACH + "{ k = i + 1; if (k == n) k = i; A[k] = i; }"), "serial dependence"),
}
CASES = SUBSCRIPTS | COPIES | ALIASES | CONTROL | DISGUISES


@pytest.mark.parametrize("name", CASES)
def test_verdict(tmp_path, name):
    text, expected = CASES[name]
    assert describe(marked_loop(tmp_path, PRELUDE + text)) == expected


def test_a_refusal_names_both_accesses_and_two_iterations(tmp_path):
    text = PRELUDE + body("for (i = 5; i < n; i++)\n  A[i] =\n    A[i - 3];")
    (found,) = marked_loop(tmp_path, text).reasons
    assert [text[span.start : span.end] for span in found.accesses] == ["A[i]", "A[i - 3]"]
    assert found.example == "i = 5 and i = 8"


def test_only_matching_subscripts_may_be_the_same_array(tmp_path):
    same, shifted = (
        marked_loop(tmp_path, body(EACH + f"a[i] = b[{index}];", "int n, double *a, double *b")).guard.apart[0]
        for index in ("i", "i + 1")
    )
    assert same.same is not None
    assert shifted.same is None


@pytest.mark.parametrize(
    ("offset", "protection"), [("n / m", "m != 0"), ("(n ^ 1) / (m ^ 1)", "(m ^ 1) != 0"), ("(*p & 3)", "p != 0")]
)
def test_a_guard_does_not_trap_where_the_loop_would_not(tmp_path, offset, protection):
    text = body(EACH + f"if (K[i]) a[i] = b[i + {offset}];", "int n, int m, int *p, double *a, double *b")
    guard = marked_loop(tmp_path, PRELUDE + text).guard
    assert guard.loads
    assert protection in [print_expr(condition, Language.C) for condition in guard.conditions]


def test_last_values_need_a_trip_only_if_the_loop_can_be_empty(tmp_path):
    loops = loops_of(tmp_path, PRELUDE + body(EACH + "t = B[i]; A[0] = t; for (i = 0; i < 9; i++) s = B[i]; A[1] = s;"))
    assert [facts.needs_a_trip for facts in loops] == [True, False]


def test_declarations_are_listed_as_assumptions(tmp_path):
    called = marked_loop(tmp_path, PRELUDE + "double g(int);\n" + body(EACH + "A[i] = g(i);"), pure=("g",))
    vouched = marked_loop(tmp_path, PRELUDE + body("/* portwright: safe */\n" + EACH + "A[K[i]] = B[i];"))
    assert (called.verdict, called.assumptions) == ("parallel", ("`g` was declared pure",))
    assert (vouched.verdict, vouched.assumptions) == ("parallel", ("the loop was declared safe",))


def test_annotated_loops_and_their_neighbours_are_left_alone(tmp_path):
    text = PRELUDE + body(EACH + "{\n#pragma omp parallel for\nfor (j = 0; j < m; j++) for (k = 0; k < 2; k++) ;\n}")
    assert [facts.blocked.code for facts in loops_of(tmp_path, text)] == ["already-parallel"] * 3


def test_an_inactive_branch_must_stay_off(tmp_path):
    facts = marked_loop(tmp_path, PRELUDE + body(EACH + "{\n#ifdef CARRY\nA[i] = A[i - 1];\n#endif\nA[i] += 1; }"))
    assert len(facts.guard.inactive) == 1


@pytest.mark.parametrize("header", ["i = 0; i < n; i += m", "i = n; i > 0; i -= m"])
def test_the_work_of_a_loop_is_divided_by_a_variable_step(tmp_path, header):
    work = print_expr(marked_loop(tmp_path, PRELUDE + body(f"for ({header}) A[i] = 0;")).work, Language.C)
    assert work.replace("(long)", "").startswith("n / (")
    assert "m" in work


def test_a_guard_knows_where_a_variable_step_stops(tmp_path):
    nest = "for (i = 0; i < n; i++) for (j = m; j < n; j += 2 * m) A[i * n + j] += A[i * n + j - m] + A[i * n + j + m];"
    conditions = marked_loop(tmp_path, PRELUDE + body(nest)).guard.conditions
    assert "%" in " ".join(print_expr(condition, Language.C) for condition in conditions)


def test_an_index_that_is_split_three_ways_and_joined_again_is_itself(tmp_path):
    text = "for (i = 0; i < n; i++) A[i / (m * m) * m * m + i / m % m * m + i % m] = i;"
    assert marked_loop(tmp_path, PRELUDE + body(text)).verdict == "parallel"


def test_a_guard_scans_only_the_indices_that_are_used(tmp_path):
    text = body("for (i = 0; i < n; i++) if (at[i] >= 0) y[i] = x[at[i]];", "int n, int *at, double *x, double *y")
    sides = [side for pair in marked_loop(tmp_path, PRELUDE + text).guard.apart for side in (pair.left, pair.right)]
    assert [print_expr(test, Language.C) for side in sides for test in side.tests] == ["at[pw_i1] >= 0"]


def test_a_header_with_two_counters_is_named_as_the_cause(tmp_path):
    facts = marked_loop(tmp_path, PRELUDE + body("for (i = 0, j = m; i < n; i++, j++) A[j] = 0;"))
    assert facts.reasons[0].message == "its header steps more than one variable"


@pytest.mark.parametrize("statement", ["A[0] = A[0] * 0.5 + i;", "A[i + m] = A[i];"])
def test_a_variable_step_is_not_guarded_down_to_one_iteration(tmp_path, statement):
    assert marked_loop(tmp_path, PRELUDE + body(f"for (i = 0; i < n; i += m) {statement}")).verdict == "serial"
