"""The CUDA functions that matter to the order in which threads run."""

import re

BARRIERS = frozenset({"__syncthreads", "__syncwarp", "converge"})
SHUFFLES = {
    f"__shfl{cuda}{suffix}": ours
    for cuda, ours in (("", "from"), ("_up", "up"), ("_down", "down"), ("_xor", "butterfly"))
    for suffix in ("", "_sync")
}
WARP_VOTES = {f"__{vote}{suffix}": vote for vote in ("ballot", "any", "all") for suffix in ("", "_sync")}
WARP_VOTES["__activemask"] = "active"
BLOCK_VOTES = {"__syncthreads_count": "count", "__syncthreads_or": "any", "__syncthreads_and": "all"}
TILE_SHUFFLES = {"shfl": "from", "shfl_up": "up", "shfl_down": "down", "shfl_xor": "butterfly", "reduce": "reduce"}
TILE_VOTES = {"any": "any", "all": "all", "ballot": "ballot_of_tile"}
TILE_QUERIES = frozenset({"thread_rank", "size", "num_threads", "meta_group_rank", "meta_group_size"})
COLLECTIVES = frozenset({*SHUFFLES, *WARP_VOTES, *BLOCK_VOTES})

ATOMICS = frozenset(f"atomic{op}" for op in ("Add", "Sub", "Min", "Max", "Inc", "Dec", "And", "Or", "Xor"))

WAITS = re.compile(
    r"__(syncthreads|syncwarp|shfl|ballot|activemask|match_|reduce_|barrier|nanosleep)\w*|__(any|all|uni)(_sync)?|converge"
)
"""A thread that calls one of these waits for others."""
GROUP_WAITS = re.compile(
    r"sync|tiled_partition|(labeled|binary)_partition|coalesced_threads|this_grid|thread_group|thread_block_tile"
    r"|coalesced_group|grid_group|memcpy_async"
)
READS_THREAD = frozenset({"threadIdx", "thread_rank", "thread_index", "tiled_partition"})
ORDERED = re.compile(r"atomic\w*|volatile|printf|assert|malloc|free|new|delete|clock(64)?|__threadfence\w*|goto")
"""With one of these, threads may depend on each other between two barriers."""

VECTOR_MATHS = re.compile(r"u?(ll)?(min|max|abs)|(fmin|fmax|fabs|sqrt|rsqrt|floor|ceil|fma)f?|__u?mul24|__fdividef")
_MATHS = (
    r"(exp2?|log(2|10)?|pow|a?(sin|cos|tan)h?|atan2|round|trunc|fmod|erfc?|cbrt|hypot)f?|__(popc|clz|ffs|brev)(ll)?"
)
PURE = re.compile(rf"{VECTOR_MATHS.pattern}|{_MATHS}|__(exp|log2?|pow|sin|cos)f")
"""These read nothing but their arguments."""
TAKES_REFERENCES = frozenset({"swap", "tie", "exchange", "addressof", "ref", "forward", "move", "get", "begin", "end"})
