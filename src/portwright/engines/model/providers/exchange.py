"""What goes to a provider and what comes back."""

from dataclasses import dataclass
from typing import Literal, Protocol

from portwright.source.errors import UndecidedError
from portwright.source.keys import redacted

Ending = Literal["complete", "cut-off", "empty", "refused"]
Failure = Literal[
    "rate-limit", "timeout", "unreachable", "server", "context", "budget", "quota", "key", "not-found", "request"
]


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Limits:
    """`total_tokens` counts prompts and answers that were not cached. `seconds` is for one request."""

    answer_tokens: int = 4096
    total_tokens: int | None = None
    seconds: float = 600
    retries: int = 4


@dataclass(frozen=True)
class Request:
    """Without a `temperature`, the provider's default applies. `sample` tells independent answers apart."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float | None = None
    sample: int = 0


@dataclass(frozen=True)
class Completion:
    text: str
    ending: Ending = "complete"
    prompt_tokens: int = 0
    answer_tokens: int = 0
    cached: bool = False


class ModelError(UndecidedError):
    """No answer came, which says nothing about the model's skill. `wait` is the pause that the server asked for."""

    def __init__(self, kind: Failure, message: str, remedy: str = "", wait: float | None = None) -> None:
        super().__init__(redacted(message), remedy or _REMEDIES[kind])
        self.kind, self.wait = kind, wait
        self.args = (kind, self.message, self.remedy, wait)
        if kind in ("key", "not-found"):
            self.exit_status = 2

    @property
    def passes(self) -> bool:
        """Whether the same request may succeed later."""
        return self.kind in ("rate-limit", "timeout", "unreachable", "server")


_REMEDIES: dict[Failure, str] = {
    "rate-limit": "wait and run again; the answers so far are cached",
    "timeout": "raise --model-timeout, or lower --max-tokens",
    "unreachable": "check --base-url, and that the server is running",
    "server": "run again later; the answers so far are cached",
    "context": "use a model with a longer context, lower --max-tokens, or port fewer files at once",
    "budget": "raise --token-budget; the answers so far are cached",
    "quota": "check the account's plan and billing",
    "key": "set OPENAI_API_KEY or ANTHROPIC_API_KEY to a key that may use this model",
    "not-found": "check --model, and that --base-url is the API's root, such as http://localhost:8080/v1",
    "request": "check that --base-url is an API of this kind, and that the model takes --max-tokens and --temperature",
}


class Provider(Protocol):
    @property
    def identity(self) -> tuple[object, ...]:
        """All that the answers depend on, beside the request. It holds no key."""

    def complete(self, request: Request) -> Completion:
        """One attempt. Raises `ModelError`."""
