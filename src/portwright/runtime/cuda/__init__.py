"""The CUDA runtime for the CPU: which headers a program needs, and their text."""

import re
from collections.abc import Iterable
from pathlib import Path

FOLDER = "portwright_cuda"

# The toolkit's headers, and which of ours stands for each.
TOOLKIT_HEADERS = {
    **dict.fromkeys(
        (
            *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_profiler_api.h", "builtin_types.h"),
            *("device_launch_parameters.h", "device_functions.h", "device_atomic_functions.h", "driver_types.h"),
            *("host_defines.h", "math_constants.h", "math_functions.h", "vector_functions.h", "vector_types.h"),
        ),
        "runtime.h",
    ),
    **dict.fromkeys(("cooperative_groups.h", "cooperative_groups/reduce.h", "cooperative_groups/scan.h"), "groups.h"),
    **dict.fromkeys(("cuda_fp16.h", "cuda_bf16.h"), "half.h"),
}

# Each header, and the names that call for it.
_NAMES = {
    "atomics.h": r"atomic[A-Z]\w*|__threadfence\w*|__nanosleep",
    "barriers.h": r"__syncthreads\w*",
    "groups.h": r"cooperative_groups",
    "half.h": r"cuda_(fp|bf)16|__\w*(half|bfloat16)\w*",
    "intrinsics.h": r"__(popc|clz|ffs|brev|byte_perm|funnelshift|u?mul(24|hi|64hi)|u?r?hadd|u?sad|dp4a|trap)\w*"
    r"|__\w+_as_\w+|__double2(hi|lo)int|__hiloint2double|__(ld(g|c[agsv]|lu)|st(wb|cg|cs|wt))|clock64",
    "launch.h": r"PW_KERNEL|launch|dynamic_shared|cudaLaunchKernel",
    "maths.h": r"(u|ll|ull)?(min|max)|(rsqrt|rcbrt|(sin|cos|sincos)pi|sincos|erfcx|erfc?inv|normcdf(inv)?|rhypot)f?"
    r"|(fdivide|r?norm([34]d)?)f?|__(fdivide|saturate|exp(10)?|log(2|10)?|pow|sin|cos|tanh?|sincos)f|CUDART_\w+",
    "memory.h": r"(make_)?cuda[A-Z]\w*",
    "packed.h": r"__v[a-z]+[24]|__vi[a-z]+3?_\w+",
    "rounding.h": r"__\w+_r[nzud]",
    "vectors.h": r"(make_)?(u?(char|short|int|long|longlong)|float|double)[1-4](_\d\da)?",
    "warp.h": r"__(shfl\w*|(ballot|any|all|uni)(_sync)?|(match|reduce)_\w+_sync|syncwarp|activemask)",
}
_OWN_INCLUDE = re.compile(r'^#include "(\w+\.h(?:pp)?)"', re.MULTILINE)


def directory() -> Path:
    return Path(__file__).parent


def headers_for(texts: Iterable[str]) -> list[str]:
    """The headers that these sources need, once their launches are rewritten."""
    text = "\n".join(texts)
    if re.search(r"\b(__\w+|atomic\w*|make_\w*|cuda\w*|u?(char|short|int|long)|float|double)\s*##", text):
        # A macro pastes names together, so the text does not show them.
        text += " atomicAdd __syncthreads __popc min __fadd_rn float4 __vadd2 __shfl cudaFree"
    words = set(re.findall(r"\w+", text))
    needed = [name for name, pattern in _NAMES.items() if any(map(re.compile(pattern).fullmatch, words))]
    return needed or ["language.h"]


def carried(names: Iterable[str]) -> dict[Path, bytes]:
    """These headers and all that they include, by their path in a port."""
    texts: dict[str, bytes] = {}
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in texts:
            texts[name] = (directory() / name).read_bytes()
            pending += _OWN_INCLUDE.findall(texts[name].decode())
    return {Path(FOLDER, name): texts[name] for name in sorted(texts)}
