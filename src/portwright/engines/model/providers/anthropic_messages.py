"""Anthropic's Messages API."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from portwright.engines.model.providers.exchange import Completion, Ending, ModelError, Request
from portwright.engines.model.providers.failures import malformed, status_error
from portwright.source.extras import require_extra
from portwright.source.keys import redacted

if TYPE_CHECKING:
    import anthropic

ANTHROPIC_URL = "https://api.anthropic.com"
_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "cut-off",
    "model_context_window_exceeded": "cut-off",
    "refusal": "refused",
}


class AnthropicMessages:
    """It sends no temperature: the SDK has none."""

    def __init__(self, name: str, url: str, seconds: float) -> None:
        require_extra("models", "Anthropic's API", "anthropic")
        self._name, self._url, self._seconds = name, url.removesuffix("/v1"), seconds
        self._server = redacted(self._url)

    @property
    def identity(self) -> tuple[object, ...]:
        return "anthropic", self._server, self._name

    @cached_property
    def _client(self) -> "anthropic.Anthropic":
        import anthropic

        key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
        if not key and self._url == ANTHROPIC_URL:
            raise ModelError("key", "ANTHROPIC_API_KEY is not set, so nothing was sent")
        # A redirect would take the source and the key to a host that the user did not name.
        http = anthropic.DefaultHttpxClient(follow_redirects=False)
        return anthropic.Anthropic(api_key=key or "none", base_url=self._url, max_retries=0, http_client=http)

    def complete(self, request: Request) -> Completion:
        import anthropic

        settings: dict[str, Any] = {"messages": [vars(each) for each in request.messages if each.role != "system"]}
        if system := "\n\n".join(each.content for each in request.messages if each.role == "system"):
            settings["system"] = system
        try:
            reply = self._client.messages.create(
                model=self._name, max_tokens=request.max_tokens, timeout=self._seconds, **settings
            )
            text = "".join(block.text for block in reply.content if block.type == "text")
            ending = _ENDINGS.get(reply.stop_reason, "complete")
            return Completion(text, ending, int(reply.usage.input_tokens), int(reply.usage.output_tokens))
        except anthropic.APITimeoutError:
            failure = ModelError("timeout", f"{self._server} did not answer within {self._seconds:g} s")
        except anthropic.APIConnectionError:
            failure = ModelError("unreachable", f"the connection to {self._server} failed")
        except anthropic.APIStatusError as error:
            failure = status_error(self._server, error.status_code, error.body, error.response.headers)
        except (anthropic.AnthropicError, AttributeError, TypeError, ValueError):  # the SDK checks no shapes
            failure = malformed(self._server)
        raise failure  # out here, it is not chained to the SDK's error, which holds the key
