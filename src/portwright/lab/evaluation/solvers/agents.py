"""An outside agent, reached over A2A."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal
from urllib.parse import urlsplit

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, Part, Role, SendMessageRequest, Task, TaskState
from a2a.utils.errors import A2AError

from portwright.engines.model.notes import Note
from portwright.lab.evaluation.prompts import fenced, prompt_for
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.source.errors import InputError, UndecidedError
from portwright.source.keys import redacted

_POLL_SECONDS = 0.5
_BUSY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
# An agent that gives up or asks back has answered, and badly. Other ends say nothing about its skill.
_ENDINGS = {
    TaskState.TASK_STATE_COMPLETED: "complete",
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "refused",
    TaskState.TASK_STATE_INPUT_REQUIRED: "asked-back",
}


class Agent:
    runs: Literal["here", "threads", "workers"] = "threads"

    def __init__(self, url: str, notes: Sequence[Note], seconds: float) -> None:
        self.name, self.url, self.notes, self.seconds = f"a2a:{redacted(url)}", url, notes, seconds
        if not url.startswith(("http://", "https://")) or not _host(url):
            raise InputError(f"{self.name} has no HTTP address", "write it as a2a:http://localhost:9000")

    def identity(self, sample: Sample) -> object:
        return prompt_for(sample, self.notes)

    def solve(self, sample: Sample, attempt: int) -> Answer | None:
        prompt = "\n\n".join(message.content for message in prompt_for(sample, self.notes))
        remedy = "check that the agent is running, and serves its card at /.well-known/agent-card.json"
        try:
            return asyncio.run(self._ask(prompt.encode(errors="replace").decode()))
        except TimeoutError:
            raise UndecidedError(f"the agent took more than {self.seconds:g} s", "raise --model-timeout") from None
        except (A2AError, httpx.HTTPError, ValueError) as error:
            raise UndecidedError(redacted(f"the agent gave no answer: {error}"), remedy) from None

    async def _ask(self, prompt: str) -> Answer:
        async with httpx.AsyncClient(timeout=None) as http, asyncio.timeout(self.seconds):
            card = await A2ACardResolver(http, self.url).get_agent_card()
            if others := {_host(face.url) for face in card.supported_interfaces} - {_host(self.url)}:
                problem = f"the agent's card leads to another host, {min(others)}, so nothing was sent"
                raise InputError(problem, "name that host in --solver a2a:URL")
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(
                streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=bindings
            )
            client = await create_client(card, config)
            request = SendMessageRequest(message=new_text_message(prompt, role=Role.ROLE_USER))
            [reply] = [each async for each in client.send_message(request)]
            if reply.HasField("message"):
                return Answer(_text(reply.message.parts))
            task = await _finished(client, reply.task)
        if task.status.state not in _ENDINGS:
            raise UndecidedError(f"the agent's task ended as {TaskState.Name(task.status.state)}")
        parts = [part for artifact in task.artifacts for part in artifact.parts] or task.status.message.parts
        return Answer(_text(parts), ending=_ENDINGS[task.status.state])


async def _finished(client: Client, task: Task) -> Task:
    pause = _POLL_SECONDS / 16
    try:
        while task.status.state in _BUSY:
            await asyncio.sleep(pause := min(2 * pause, _POLL_SECONDS))
            task = await client.get_task(GetTaskRequest(id=task.id))
    except asyncio.CancelledError:
        with suppress(A2AError, httpx.HTTPError, TimeoutError):
            await asyncio.wait_for(client.cancel_task(CancelTaskRequest(id=task.id)), 5)
        raise
    return task


def _host(url: str) -> str:
    try:
        host = urlsplit(url if "//" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""
    return "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0") else host


def _text(parts: Iterable[Part]) -> str:
    """An attached file counts as a fenced block. A link is never followed."""
    texts = (part.text or fenced(part.filename or "answer.c", part.raw.decode(errors="replace")) for part in parts)
    return redacted("\n".join(filter(None, texts)))
