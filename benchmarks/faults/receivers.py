"""A mail server and a webhook, each of which can leave its sender waiting."""

import asyncio
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from aiosmtpd.controller import Controller

from benchmarks.faults.processes import free_port


class Item(NamedTuple):
    id: str
    topic: str
    """A mail's recipient, or an event's type."""
    text: str
    sender_port: int


class Receiver:
    def __init__(self) -> None:
        self.port = free_port()
        self.accepted: list[Item] = []
        self._held: list[Item] = []
        self._open = threading.Event()
        self._open.set()

    @contextmanager
    def stalling(self) -> Iterator[list[Item]]:
        """Gives what arrives meanwhile. None of it is ever accepted."""
        self._held = []
        self._open.clear()
        try:
            yield self._held
        finally:
            self._open.set()

    def take(self, item: Item) -> bool:
        if self._open.is_set():
            self.accepted.append(item)
            return True
        self._held.append(item)
        self._open.wait()
        return False


class MailServer(Receiver):
    _controller: Controller | None = None

    def start(self) -> None:
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        self._controller.start()

    def stop(self) -> None:
        if self._controller:
            self._controller.stop()
            self._controller = None

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        mail = message_from_bytes(envelope.content, policy=policy.default)
        item = Item(mail["Message-ID"].strip(), envelope.rcpt_tos[0], str(mail["Subject"]), session.peer[1])
        return "250 OK" if await asyncio.to_thread(self.take, item) else "451 Try again"


class Webhook(Receiver):
    def start(self) -> None:
        take = self.take

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                key = self.headers["webhook-id"].removeprefix("msg_")
                if take(Item(key, body["type"], body["data"]["summary"], self.client_address[1])):
                    self.send_response(204)
                    self.end_headers()

            def log_message(self, format: str, *arguments: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
