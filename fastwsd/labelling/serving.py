"""Serves the editable page to this machine's browser, and to nobody else."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from fastwsd.data.instance import fold
from fastwsd.errors import FastWSDError, InputError
from fastwsd.labelling.discovering import Cluster
from fastwsd.labelling.editor import WordProgress
from fastwsd.labelling.live import LiveSession
from fastwsd.labelling.reporting import render
from fastwsd.labelling.screen import SENSE_KEYS

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
MOST_REQUEST_BYTES = 4 << 20
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page states the rest.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
EDITS = ("label", "skip", "rename", "define", "undo")
Text = Annotated[str, msgspec.Meta(max_length=2000)]


class Call(msgspec.Struct, forbid_unknown_fields=True):
    """What the page asks for. `version` is the number of edits that it knows of."""

    action: Literal[
        "load", "poll", "open", "neighbours", "split", "quit",
        "label", "skip", "rename", "define", "undo",
    ]  # fmt: skip
    version: int = 0
    word: str = ""
    rows: list[Annotated[int, msgspec.Meta(ge=0)]] = []
    sense: Text = ""
    text: Text = ""  # a new name, or a definition


class Page:
    """Answers the calls of every tab, one at a time."""

    def __init__(self, session: LiveSession) -> None:
        self.session, self.is_over = session, threading.Event()
        self._words = {word.name: word for word in session.words}
        self._edited: list[WordProgress] = []  # the word of each edit so far

    def answer(self, call: Call) -> dict[str, Any]:
        """With the changes of each word that was edited since the call's version."""
        session = self.session
        if call.action == "quit":
            self.is_over.set()
            return {}
        if session.encoding.is_running and not self._edited:
            return {"encoded": session.encoding.done / session.encoding.total}
        if call.action == "load":
            words = sorted(session.words, key=lambda word: fold(word.name))
            found = {"words": [*map(session.entry, words)], "keys": SENSE_KEYS}
            call.version = len(self._edited)
        elif call.action in EDITS and call.version != len(self._edited):
            found = {"error": "Not saved: another tab changed the table. This one has caught up."}
        else:
            found = {} if call.action == "poll" else self._act(call)
        stale = dict.fromkeys(self._edited[call.version :])
        return found | {
            "version": len(self._edited),
            "can_undo": session.can_undo,
            "changes": [*map(session.changes, stale)],
        }

    def _act(self, call: Call) -> dict[str, Any]:
        session, word = self.session, self._words.get(call.word)
        if not word or max(call.rows, default=0) >= len(word.rows):
            raise InputError("The table has no such word or row. Reload the page.")
        if call.action in ("neighbours", "skip") and len(call.rows) != 1:
            raise InputError("Name one row.")
        if call.action == "neighbours":
            return {"neighbours": session.neighbors(word, call.rows[0])}
        if call.action == "split":
            return {"clusters": [*map(describe, session.parts(word, call.sense))]}
        if call.action == "open":
            session.go_to(word)
            return {"clusters": [*map(describe, session.clusters(word))], "question": word.question}
        if call.action == "undo":
            if not session.undo():
                raise InputError("There is nothing to undo.")
            self._edited.append(session.word)
            return {"word": session.word.name}
        if call.action == "label":
            session.label(word, call.rows, call.sense, add=True)
        elif call.action == "skip":
            session.pass_over(word, call.rows[0])
        elif call.action == "rename":
            session.rename(word, call.sense, call.text)
        else:
            session.define(word, call.sense, call.text)
        self._edited.append(word)
        session.word = word
        session.ask()
        return {"definitions": str(session.definitions_path)}


def describe(cluster: Cluster) -> dict[str, Any]:
    """After the typical rows, the others come at random: labels that are all alike teach little."""
    others = np.random.default_rng(0).permutation(cluster.rows).tolist()
    rows = [*dict.fromkeys([*cluster.typical, *others])]
    return {"name": cluster.name, "keywords": cluster.keywords, "rows": rows}


def make_app(page: Page, title: str, port: int, token: str) -> Starlette:
    """Its handlers never await while they work, so no two change the session at once."""
    hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}
    html = render(None, title).encode(errors="replace")

    async def guard(request: Request, on: Callable[[Request], Awaitable[Response]]) -> Response:
        host, given = request.headers.get("host"), request.query_params.get("token", "")
        # Browsers state the origin of every request but a plain GET.
        origin = request.headers.get("origin", f"http://{host}" if request.method == "GET" else "")
        if (
            host in hosts
            and origin == f"http://{host}"
            and secrets.compare_digest(given.encode(), token.encode())
        ):
            response = await on(request)
        else:
            response = PlainTextResponse("Open the address that `fastwsd label` printed.", 403)
        response.headers.update(HEADERS)
        return response

    async def show(_: Request) -> Response:
        return HTMLResponse(html)

    async def call(request: Request) -> Response:
        if int(request.headers.get("content-length", MOST_REQUEST_BYTES)) >= MOST_REQUEST_BYTES:
            return PlainTextResponse(f"State a length below {MOST_REQUEST_BYTES:,} bytes.", 413)
        try:
            found = page.answer(msgspec.json.decode(await request.body(), type=Call))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return PlainTextResponse(str(error), 400)
        except (FastWSDError, OSError) as error:
            found = {"error": str(error)}
        return Response(msgspec.json.encode(found), media_type="application/json")

    routes = [Route("/", show), Route("/", call, methods=["POST"])]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


@contextmanager
def served(page: Page, title: str, port: int = 0) -> Iterator[str]:
    """Yield the page's address. The port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another.") from None
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    app = make_app(page, title, port, token)
    options: dict[str, Any] = {"ws": "none", "lifespan": "off", "proxy_headers": False}
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **options))
    # In a thread of its own, it also runs beside a notebook's event loop.
    thread = threading.Thread(target=server.run, args=([listener],), name="fastwsd server")
    thread.start()
    try:
        yield f"http://{LOOPBACK}:{port}/?token={token}"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def serve(session: LiveSession, title: str, port: int) -> int:
    """Until the page's Finish or Ctrl-C. Returns the number of answers."""
    page = Page(session)
    with closing(session), served(page, title, port) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        logger.info("Label at that address. Each answer is saved at once. Ctrl-C stops.")
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while not page.is_over.wait(0.5):  # On Windows, Ctrl-C cannot end an endless wait.
            pass
    return session.answers
