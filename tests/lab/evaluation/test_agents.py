"""An agent built with the official SDK, served on loopback."""

import asyncio
import socket
import threading

import pytest
import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette

import portwright
from portwright.lab.evaluation.samples import Answer, Sample
from portwright.lab.evaluation.solvers.agents import Agent
from support.clusters import until


class Scripted(AgentExecutor):
    """Does what the prompt's first word says."""

    async def execute(self, context, queue):
        word = context.get_user_input().split()[0]
        if word not in ("file", "reject", "hang", "log-in"):
            await queue.enqueue_event(new_text_message("Answer: yes"))
            return
        await queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(queue, context.task_id, context.context_id)
        await updater.start_work()
        await asyncio.sleep(3600 if word == "hang" else 0.1)
        if word == "file":
            await updater.add_artifact([Part(text="Here:"), Part(raw=b"int a;", filename="a.c")])
        await {"file": updater.complete, "reject": updater.reject, "log-in": updater.requires_auth}[word]()

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        face = AgentInterface(url=f"{address}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
        card = AgentCard(name="scripted", version="1", supported_interfaces=[face], capabilities=AgentCapabilities())
        handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore(), card)
        app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        yield address
        server.should_exit = True
        thread.join(30)


def asked(url, word, seconds=300):
    return Agent(url, (), seconds).solve(Sample("s", "question", word), 0)


def test_an_agent_is_scored_like_a_model(url):
    [row] = portwright.evaluate("similarity", solver=f"a2a:{url}", sample=["sum-same", "sum-other"]).rows
    assert row.outcomes == {"passed": 1, "wrong": 1}


def test_a_task_is_followed_to_its_end(url):
    assert asked(url, "file") == Answer("Here:\n```c\nint a;\n```")
    assert asked(url, "reject") == Answer(ending="refused")


@pytest.mark.parametrize(
    ("path", "word", "seconds", "message"),
    [("", "hang", 0.5, "more than 0.5 s"), ("", "log-in", 300, "AUTH_REQUIRED"), ("/nothing", "x", 300, "404")],
)
def test_what_is_not_the_agents_answer_is_unscored(url, path, word, seconds, message):
    with pytest.raises(portwright.UndecidedError, match=message):
        asked(url + path, word, seconds)
