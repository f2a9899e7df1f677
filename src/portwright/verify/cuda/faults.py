"""What the emulator finds."""

from dataclasses import dataclass

REMEDIES = {
    "out-of-bounds": "test the index against the size, as in `if (i < n)`, or allocate more",
    "uninitialised-read": "copy or set the memory first (cudaMemcpy, cudaMemset), or have a thread write it",
    "device-pointer-on-host": "copy the data with cudaMemcpy or cudaMemcpyFromSymbol, or use cudaMallocManaged",
    "host-pointer-on-device": "allocate with cudaMalloc and copy the data there, or use cudaMallocManaged",
    "shared-race": "put __syncthreads() between the two accesses, or make them atomic",
    "global-race": "give each thread its own element, make the accesses atomic, or split the kernel in two",
    "missing-synchronization": "wait first, with cudaDeviceSynchronize, cudaStreamSynchronize or cudaStreamWaitEvent",
    "misaligned-address": "use the wide type only at a multiple of its size, and single elements at the ends",
    "divergent-barrier": "move the barrier out of the condition, so that every thread reaches the same one",
    "bad-launch": "keep the launch within the limit, and call cudaGetLastError() after it",
    "bad-free": "free each pointer once: with cudaFreeHost if it is pinned, and otherwise with cudaFree",
}


@dataclass(frozen=True)
class Fault:
    """Files are relative to the project's root, and empty where the line is not in the project."""

    code: str
    message: str
    file: str
    line: int
    other_file: str = ""
    other_line: int = 0

    @property
    def remedy(self) -> str:
        return REMEDIES[self.code]
