"""Running CUDA programs without a GPU, and finding their faults."""

from portwright.verify.cuda.devices import order_env, ran_on, uses_cuda
from portwright.verify.cuda.examining import Examination, examine
from portwright.verify.cuda.faults import REMEDIES, Fault

__all__ = ["REMEDIES", "Examination", "Fault", "examine", "order_env", "ran_on", "uses_cuda"]
