"""Any endpoint that speaks OpenAI's chat completions."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from portwright.engines.model.providers.exchange import Completion, Ending, ModelError, Request
from portwright.engines.model.providers.failures import malformed, status_error
from portwright.source.extras import require_extra
from portwright.source.keys import redacted

if TYPE_CHECKING:
    import openai

OPENAI_URL = "https://api.openai.com/v1"
_ENDINGS: dict[str, Ending] = {"length": "cut-off", "content_filter": "refused"}


class OpenAIChat:
    def __init__(self, name: str, url: str, seconds: float) -> None:
        require_extra("models", "an OpenAI-compatible endpoint", "openai")
        self._name, self._url, self._seconds = name, url, seconds
        self._server = redacted(url)
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer.
        self._limit_name = "max_completion_tokens" if url == OPENAI_URL else "max_tokens"

    @property
    def identity(self) -> tuple[object, ...]:
        return "openai", self._server, self._name

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not key and self._url == OPENAI_URL:
            raise ModelError("key", "OPENAI_API_KEY is not set, so nothing was sent")
        # A redirect would take the source to a host that the user did not name.
        http = openai.DefaultHttpxClient(follow_redirects=False)
        return openai.OpenAI(
            api_key=key or "none", base_url=self._url, timeout=self._seconds, max_retries=0, http_client=http
        )

    def complete(self, request: Request) -> Completion:
        try:
            return self._attempt(request)
        except ModelError as error:
            if error.kind != "request" or "max_completion_tokens" not in error.message:
                raise
        self._limit_name = "max_completion_tokens"
        return self._attempt(request)

    def _attempt(self, request: Request) -> Completion:
        import openai

        settings: dict[str, Any] = {"messages": [vars(each) for each in request.messages]}
        settings[self._limit_name] = request.max_tokens
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        try:
            reply = self._client.chat.completions.create(model=self._name, **settings)
            if not reply.choices:
                if trouble := getattr(reply, "error", None):  # gateways report a failure upstream with status 200
                    raise status_error(self._server, 502, trouble, {})
                return Completion("", "empty")
            choice, usage = reply.choices[0], reply.usage
            ending = "refused" if choice.message.refusal else _ENDINGS.get(choice.finish_reason, "complete")
            tokens = (int(usage.prompt_tokens or 0), int(usage.completion_tokens or 0)) if usage else (0, 0)
            return Completion(_text(choice.message.content), ending, *tokens)
        except openai.APITimeoutError:
            failure = ModelError("timeout", f"{self._server} did not answer within {self._seconds:g} s")
        except openai.APIConnectionError:
            failure = ModelError("unreachable", f"the connection to {self._server} failed")
        except openai.APIStatusError as error:
            failure = status_error(self._server, error.status_code, error.body, error.response.headers)
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):  # the SDK checks no shapes
            failure = malformed(self._server)
        raise failure  # out here, it is not chained to the SDK's error, which holds the key


def _text(content: Any) -> str:
    """Some servers send a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return "".join(content or "")
