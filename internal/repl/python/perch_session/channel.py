"""Lines of JSON to and from perch."""

from __future__ import annotations

import itertools
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from json import dumps, loads  # by name, so that a cell which patches the module cannot cut the channel
from typing import Any, BinaryIO, Callable, Dict

Message = Dict[str, Any]


class RefusedError(Exception):
    """A question has no answer, for a reason that is meant to be shown."""


class Channel:
    """Any thread may send. One thread of its own receives."""

    def __init__(self, reader: BinaryIO, outgoing: int, marker: str) -> None:
        self.handlers: dict[str, Callable[[Message], None]] = {"reply": self._take_reply, "ask": self._take_question}
        self.answerers: dict[str, Callable[[Message], object]] = {}
        self._reader, self._outgoing, self._marker = reader, outgoing, marker
        self._terminal = os.dup(1)  # which a cell may redirect
        self._pid = os.getpid()
        self._lock = threading.RLock()  # a signal's handler may send too
        self._events, self._questions = itertools.count(1), itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[Message]] = {}

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def start(self) -> None:
        threading.Thread(target=self._receive, name="perch", daemon=True).start()

    def send(self, message: Message) -> None:
        # The first line break ends a message that Ctrl-C cut short.
        data = memoryview(b"\n" + dumps(message).encode() + b"\n")
        with self._lock, suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._outgoing, data) :]

    def event(self, op: str, **fields: object) -> None:
        """Sends a message that takes effect at this point of the output."""
        if self.forked:
            return
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        with self._lock, suppress(OSError):
            number = next(self._events)
            self.send({"op": op, "event": number, **fields})
            os.write(self._terminal, f"\0{self._marker}{number:012d}".encode())

    def ask(self, what: str, details: object = None) -> Any:
        """Waits for perch's answer. An interrupt withdraws the question."""
        if self.forked:
            raise RefusedError("a forked process cannot reach perch; use threads instead")
        number = next(self._questions)
        replies = self._waiting[number] = queue.SimpleQueue()
        try:
            self.send({"op": "ask", "id": number, "what": what, "details": details})
            reply = take(replies)
        except BaseException:
            self.send({"op": "withdraw", "id": number})
            raise
        finally:
            del self._waiting[number]
        if "error" in reply:
            raise RefusedError(reply["error"])
        return reply.get("result")

    def _receive(self) -> None:
        for line in self._reader:
            self._handle(line)
        # perch is gone, and with it the terminal.
        if sys.platform != "win32":
            os.killpg(0, signal.SIGHUP)
            time.sleep(2)
        os._exit(1)

    def _handle(self, line: bytes) -> None:
        """Never raises: without this thread no later order, and no interrupt, would arrive."""
        message: Message = {}
        try:
            message = dict(loads(line))
            self.handlers[message["op"]](message)
        except Exception as fault:
            if "id" in message and message.get("op") != "reply":
                self.send({"op": "reply", "id": message["id"], "error": describe(fault)})

    def _take_reply(self, reply: Message) -> None:
        if replies := self._waiting.get(reply["id"]):
            replies.put(reply)

    def _take_question(self, question: Message) -> None:
        def answer() -> None:
            reply: Message = {"op": "reply", "id": question["id"]}
            try:
                reply["result"] = self.answerers[question["what"]](question.get("details") or {})
            except RefusedError as refusal:
                reply["error"] = str(refusal)
            except BaseException as fault:  # looking at live objects runs their code
                reply["error"] = describe(fault)
            self.send(reply)

        threading.Thread(target=answer, name="perch-answer", daemon=True).start()


def describe(fault: BaseException) -> str:
    return f"{type(fault).__name__}: {fault}"


def take(messages: queue.SimpleQueue[Message]) -> Message:
    """Waits in short steps, since a signal does not end a wait for a lock on Windows."""
    while True:
        with suppress(queue.Empty):
            return messages.get(timeout=0.1 if sys.platform == "win32" else None)
