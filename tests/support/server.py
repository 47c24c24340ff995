"""An HTTP server on loopback, in a thread of its own."""

import asyncio
import inspect
import threading

from aiohttp import web

from tests.support.fakes import logprobs_for


class Server:
    """Passes each POST's JSON body to `handle`, which returns JSON data or a `web.Response`.

    Use it as a context manager. `bodies` lists the requests, and `most_at_once` their peak.
    """

    def __init__(self, handle):
        self.handle = handle
        self.bodies, self.paths = [], []
        self.in_flight = self.most_at_once = 0

    async def _serve(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.paths.append(request.path)
        self.last_request = request
        self.in_flight += 1
        self.most_at_once = max(self.most_at_once, self.in_flight)
        try:
            reply = self.handle(body)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def chat_openai(self, **options):
        from langchain_openai import ChatOpenAI

        defaults = {"model": "test-model", "api_key": "test-key", "base_url": f"{self.url}/v1"}
        return ChatOpenAI(**defaults | options)


def completion(body, texts):
    """A Chat Completions reply: one text for all `n` choices, or a list with a text a choice."""
    texts = [texts] * (body.get("n") or 1) if isinstance(texts, str) else texts
    choices = [
        {
            "index": index,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
            "logprobs": {"content": logprobs_for(text)} if body.get("logprobs") else None,
        }
        for index, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": 10, "completion_tokens": len(texts), "total_tokens": 10 + len(texts)}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": choices,
        "usage": usage,
    }


def failure(status, message="failed", headers=None):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def prompt_of(body):
    return body["messages"][-1]["content"]
