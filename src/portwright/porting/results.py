"""The reports that the Python functions return and `--format json` prints."""

import statistics
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Reported(BaseModel):
    """Any part of a report."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, serialize_by_alias=True)


class Place(Reported):
    file: str
    line: int
    text: str


class Access(Place):
    """Columns count characters from 1, and `end_column` is the first past it."""

    column: int
    end_line: int
    end_column: int


class Listing(Reported):
    """The texts behind a report, by the names that it uses: `sources` as they were read, and the port's files that
    differ from them. `origins` gives the source that each of those stands for, where it has one. The port does
    without those `removed`."""

    sources: dict[str, bytes] = {}
    ported: dict[str, bytes] = {}
    origins: dict[str, str] = {}
    removed: list[str] = []


class Reason(Reported):
    code: str
    message: str
    line: int
    remedy: str
    accesses: list[Access] = []
    example: str = ""


class Reduction(Reported):
    op: str
    name: str


class Loop(Reported):
    id: str
    file: str
    line: int
    depth: int
    function: str
    verdict: Literal["parallel", "guarded", "serial", "unknown"]
    private: list[str]
    reductions: list[Reduction]
    reasons: list[Reason]
    assumptions: list[str]
    seconds: float | None = None


class PortedLoop(Loop):
    changed: bool
    action: str
    why: str


class Skipped(Reported):
    file: str
    line: int
    message: str
    remedy: str


class Profile(Reported):
    """`possible_speedup` is what `parallel_share` allows on `threads` threads."""

    seconds: float
    parallel_share: float
    threads: int
    possible_speedup: float


class AnalysisReport(Reported):
    schema_version: int = Field(default=1, alias="schema")
    loops: list[Loop]
    skipped: list[Skipped] = []
    profile: Profile | None = None
    root: str = Field(default="", exclude=True)  # the folder that `file` and `id` are relative to
    listing: Listing = Field(default=Listing(), exclude=True, repr=False)


class Check(Reported):
    name: str
    status: Literal["passed", "failed", "not-run"]
    detail: str


class Timing(Reported):
    """Seconds: the median of `runs` runs, and their range."""

    seconds: float
    spread: float
    runs: int


def timing(seconds: Sequence[float]) -> Timing:
    return Timing(seconds=statistics.median(seconds), spread=max(seconds) - min(seconds), runs=len(seconds))


class ScalingPoint(Reported):
    threads: int
    timing: Timing


class Timings(Reported):
    """`scaling` has the port's times on fewer threads or ranks. They are measured only for an HTML report."""

    original: Timing
    port: Timing
    speedup: float
    threads: int
    changed_code_speedup: float | None = None
    scaling: list[ScalingPoint] = []


class Tried(Reported):
    """A candidate with one set of sizes. It has no `timing` if every run was cut off as too slow."""

    label: str
    sizes: dict[str, int]
    timing: Timing | None
    kept: bool


class Roofline(Reported):
    """`share` is the least time that the machine's `limit` allows for this work, over the time taken."""

    operations: int
    bytes: int
    limit: Literal["arithmetic", "cache bandwidth", "memory bandwidth"]
    share: float


class HotLoop(Reported):
    """Adjacent loops that were timed as one. `port` is None where they were left."""

    file: str
    line: int
    function: str
    loops: list[str]
    original: Timing
    port: Timing | None
    candidates: list[Tried]
    roofline: Roofline | None


class MachineLimits(Reported):
    """On all cores: double-precision operations a second, and bytes a second in a triad over main memory and
    over each level of cache."""

    peak: float
    bandwidth: float
    cache_bandwidths: dict[str, float] = {}


class Kernel(Reported):
    """`why` says why it runs on fibers. `ran` is None where a launch, by pointer or shared name, may be its own."""

    name: str
    file: str
    line: int
    form: Literal["loops", "fibers"]
    why: str
    ran: bool | None


class DeviceKernel(Reported):
    """`collapsed` loops make up its threads. Neighbouring threads touch distant elements of `uncoalesced`.
    `intensity` is the original's floating-point operations for each byte of the pages that it touched."""

    loop: str
    file: str
    line: int
    collapsed: int
    uncoalesced: list[str]
    intensity: float | None = None


class CompiledKernel(Reported):
    """A kernel as ptxas compiled it, with sizes in bytes. `threads` make up a block; 0 where OpenMP chooses."""

    loop: str
    name: str
    threads: int
    tiled: bool
    registers: int
    stack: int
    spill_stores: int
    spill_loads: int
    shared: int


class Residence(Reported):
    """An array's stay on the device, and why it is or is not copied at each end."""

    array: str
    extent: str
    file: str
    function: str
    first_line: int
    last_line: int
    copied_in: bool
    why_in: str
    copied_out: bool
    why_out: str


class Transfer(Reported):
    """A copy during an array's stay."""

    array: str
    extent: str
    file: str
    line: int
    direction: Literal["to-host", "to-device"]
    why: str


class Traffic(Reported):
    """Counted in the verified runs."""

    launches: int
    bytes_to_device: int
    bytes_to_host: int


class DeviceTimes(Reported):
    """Seconds on a GPU: of each kernel by its loop's id, and of all transfers with the device's start."""

    kernels: dict[str, float]
    transfers: float


class DeviceReport(Reported):
    kernels: list[DeviceKernel]
    arrays: list[Residence]
    transfers: list[Transfer]
    traffic: Traffic | None
    compiled: list[CompiledKernel] = []
    times: DeviceTimes | None = None


class MpiSplit(Reported):
    """A loop, or a Fortran array statement, of which each rank runs one block; and what a rank uses for it."""

    file: str
    line: int
    loop: str
    writes: list[str]
    reads: list[str]


class MpiArray(Reported):
    """An array that is written in blocks. A `gathered` one is distributed until some code needs all of it."""

    name: str
    file: str
    line: int
    placement: Literal["distributed", "gathered", "replicated"]
    why: str


class MpiGather(Reported):
    """What all ranks are sent for code that they all run. A `streamed` part is given up after its use."""

    array: str
    part: str
    file: str
    line: int
    streamed: bool


class MpiRun(Reported):
    """Counted on the first input. Messages are summed over the ranks, and `peak_bytes` is the largest rank's."""

    ranks: int
    messages: int
    bytes: int
    collectives: int
    collective_bytes: int
    peak_bytes: int


class MpiReport(Reported):
    splits: list[MpiSplit]
    arrays: list[MpiArray]
    gathers: list[MpiGather]
    runs: list[MpiRun]


class Stage(Reported):
    """`text` is the analysis, or the model's answer, which may have failed. `file` also holds the prompt."""

    name: str
    outcome: str
    detail: str
    text: str
    file: str


class ModelReport(Reported):
    """`cached` answers are not among the `requests`, and cost no tokens."""

    name: str
    stages: list[Stage]
    requests: int
    cached: int
    prompt_tokens: int
    answer_tokens: int


class PortReport(Reported):
    """`files` lists the ported sources and runtime headers, by relative path. `withdrawn` lists candidates
    that failed verification."""

    schema_version: int = Field(default=1, alias="schema")
    status: Literal["verified", "unchanged", "differs", "inconclusive"]
    target: str
    summary: str
    engine: Literal["compiler", "model"] = "compiler"
    tested_only: bool = False
    model: ModelReport | None = None
    loops: list[PortedLoop]
    kernels: list[Kernel] = []
    device: DeviceReport | None = None
    mpi: MpiReport | None = None
    checks: list[Check]
    ran_on: Literal["cpu", "emulator", "host-device", "gpu"] = "cpu"
    timings: Timings | None = None
    hot_loops: list[HotLoop] = []
    machine: MachineLimits | None = None
    tuning_seconds: float = 0
    toolchain: dict[str, str]
    build_flags: list[str] = []
    notes: list[str] = []
    withdrawn: list[str] = []
    skipped: list[Skipped] = []
    files: list[str] = []
    diff: str = ""
    root: str = Field(default="", exclude=True)
    listing: Listing = Field(default=Listing(), exclude=True, repr=False)
