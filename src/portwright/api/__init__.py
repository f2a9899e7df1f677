"""The public functions. Each takes the options of its command as keywords, and returns its report."""

from portwright.api.analyzing import analyze
from portwright.api.checking import check
from portwright.api.opening import settle
from portwright.api.porting import port
from portwright.api.verifying import verify

__all__ = ["analyze", "check", "port", "settle", "verify"]
