"""The errors of HTTP APIs, sorted by what can be done about them."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from portwright.engines.model.providers.exchange import Failure, ModelError
from portwright.source.keys import redacted

# No status stands for these, and OpenAI, Anthropic, vLLM and llama.cpp each have their own words.
_CONTEXT = re.compile(r"(?i)context[ _](length|size|window|limit)|prompt is too long|input is too long|max_model_len")
_QUOTA = re.compile(r"(?i)insufficient_quota|billing_error|credit balance|spend(ing)? limit|usage limits?")
_BY_STATUS: dict[int, Failure] = {
    401: "key", 402: "quota", 403: "key", 404: "not-found", 408: "timeout", 409: "server", 413: "context",
    429: "rate-limit", 504: "timeout",
}  # fmt: skip


def status_error(server: str, status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    kind = _BY_STATUS.get(status, "server" if status >= 500 else "request")
    if kind in ("request", "rate-limit") and _QUOTA.search(str(body)):
        kind = "quota"
    elif kind in ("request", "server") and _CONTEXT.search(str(body)):
        kind = "context"
    said = f": {_message(body)}" * (status != 401)  # which quotes part of the key
    return ModelError(kind, f"{server} answered with status {status}{said}", wait=_asked_pause(headers))


def malformed(server: str) -> ModelError:
    return ModelError("request", f"what {server} sent is not a model's answer")


def _message(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", redacted(str(body))).strip()[:300]


def _asked_pause(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
