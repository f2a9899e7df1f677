"""What the functions of the C library do."""

from dataclasses import dataclass

from portwright.ir.tree import Array, Call, Effect, Pointer


@dataclass(frozen=True, slots=True)
class Behaviour:
    """It may read through every pointer argument, and writes through those in `writes`.

    `length` is the argument that gives the bytes touched; `single` says that only one element is.
    A function `of_numbers` takes no pointer, so one of its name that does is the user's.
    """

    effect: Effect = Effect.LISTED
    writes: tuple[int, ...] = ()
    length: int | None = None
    single: bool = False
    stops: bool = False
    of_numbers: bool = False


_MATHS = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim
floor fma fmax fmin fmod hypot ilogb j0 j1 jn ldexp llrint llround log log10 log1p log2 logb lrint lround
nearbyint nextafter pow remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc y0 y1 yn
cabs cacos cacosh carg casin casinh catan catanh ccos ccosh cexp cimag clog conj cpow cproj creal csin csinh csqrt
ctan ctanh"""
_NUMERIC = """abs labs llabs div ldiv isnan isinf isfinite isnormal signbit fpclassify isgreater isless isgreaterequal
islessequal isunordered finite isalnum isalpha isdigit islower isupper isspace ispunct isprint isxdigit tolower toupper
ffs"""
_READERS = """strlen strnlen strcmp strncmp strcasecmp strchr strrchr strstr strspn strcspn memcmp memchr atoi atol
atoll atof nan nanf nanl"""
# Without the prefix, these names are free for the user's own functions.
_BUILTINS = """popcount popcountl popcountll clz clzl clzll ctz ctzl ctzll parity bswap16 bswap32 bswap64 expect
prefetch assume_aligned constant_p unreachable complex isinf_sign huge_val huge_valf huge_vall inf inff infl"""
_OUTPUT = """printf fprintf vprintf vfprintf puts fputs putchar putc fputc fwrite fflush perror fopen fclose fseek
ftell rewind feof ferror getchar getc fgetc ungetc open close write remove system"""
_STATE = """rand srand random srandom drand48 lrand48 mrand48 srand48 clock getenv sleep usleep lgamma lgammaf
omp_get_wtime omp_get_thread_num omp_get_num_threads omp_get_max_threads omp_set_num_threads __errno_location"""

ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc", "memalign", "valloc", "_mm_malloc", "operator new"})
FAILED_ASSERTIONS = frozenset({"__assert_fail", "__assert_rtn"})
_ALL = tuple(range(32))

_TABLE: dict[str, Behaviour] = {
    **{name + suffix: Behaviour(of_numbers=True) for name in _MATHS.split() for suffix in ("", "f", "l")},
    **dict.fromkeys(_NUMERIC.split(), Behaviour(of_numbers=True)),
    **dict.fromkeys([*_READERS.split(), *(f"__builtin_{name}" for name in _BUILTINS.split())], Behaviour()),
    **dict.fromkeys(_OUTPUT.split(), Behaviour(Effect.IO)),
    **dict.fromkeys(_STATE.split(), Behaviour(Effect.STATE)),
    **dict.fromkeys(
        [*ALLOCATORS, "realloc", "free", "_mm_free", "operator delete", "strdup"], Behaviour(Effect.ALLOCATES)
    ),
    "posix_memalign": Behaviour(Effect.ALLOCATES, (0,), single=True),
    **dict.fromkeys(["scanf", "fscanf", "fread", "fgets", "getline", "read"], Behaviour(Effect.IO, _ALL)),
    **dict.fromkeys(["time", "gettimeofday", "clock_gettime", "getrusage", "strtok"], Behaviour(Effect.STATE, _ALL)),
    **dict.fromkeys(["exit", "_exit", "_Exit", "abort", "__builtin_trap"], Behaviour(stops=True)),
    **dict.fromkeys(["memcpy", "memmove", "memset"], Behaviour(writes=(0,), length=2)),
    **dict.fromkeys(["strcpy", "strncpy", "strcat", "strncat", "sprintf", "snprintf"], Behaviour(writes=(0,))),
    **dict.fromkeys(["frexp", "frexpf", "modf", "modff", "strtod", "strtol"], Behaviour(writes=(1,), single=True)),
    **dict.fromkeys(["sincos", "sincosf"], Behaviour(writes=(1, 2), single=True)),
    "rand_r": Behaviour(writes=(0,), single=True),
    **dict.fromkeys(["erand48", "nrand48", "jrand48"], Behaviour(writes=(0,))),
    "sscanf": Behaviour(writes=_ALL[2:]),
}


def behaviour_by_name(key: str) -> Behaviour | None:
    return _TABLE.get(key) or _TABLE.get(key.removeprefix("__builtin_"))


def behaviour_of(call: Call) -> Behaviour | None:
    known = behaviour_by_name(call.key)
    if known and known.of_numbers and any(arg and isinstance(arg.type, Pointer | Array) for arg in call.args):
        return None
    return known
