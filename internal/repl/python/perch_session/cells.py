"""Runs the cells that perch sends, on the main thread, and tells perch of those that the person types."""

from __future__ import annotations

import ctypes
import queue
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .channel import Channel, Message, describe, take
from .figures import Figures
from .interrupts import Cell, Interrupts
from .unattended import Unattended

if TYPE_CHECKING:
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

# The least time between two commits of IPython's history.
_HISTORY_PAUSE_SECONDS = 0.05


class Cells:
    def __init__(self, shell: TerminalInteractiveShell, channel: Channel, marker: str, pagers: str) -> None:
        self._shell, self._channel, self._marker = shell, channel, marker
        self._orders: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._latest = Cell(0, "")
        self._watched = self._typed = False
        self._interrupts = Interrupts(shell)
        self._figures = Figures(shell, channel)
        self._unattended = Unattended(shell, pagers, lambda: self._latest.raised)
        self._libc = ctypes.cdll.msvcrt if sys.platform == "win32" else ctypes.CDLL(None)
        _pace_history(shell.history_manager)
        channel.handlers.update(run=self._accept, rest=self._orders.put, watch=self._watch, interrupt=self._interrupt)

    def serve(self) -> str:
        """Runs cells until perch says to rest, which also says that no signal is on its way. Returns the last one."""
        self._interrupts.guard()
        self._channel.event("ready")
        code = ""
        while (order := take(self._orders))["op"] == "run":
            code = order["cell"].code
            try:
                self._run(order["cell"])
            except Exception as fault:  # perch waits for the end of every cell that it has sent
                self._interrupts.guard()
                self._channel.event("end", failed=True, error=describe(fault))
        self._interrupts.release()
        return code

    def begin_typed(self, code: str) -> None:
        self._typed = True
        self._channel.event("begin", count=self._shell.execution_count, code=code)
        if self._watched:  # drawing a figure again takes time
            self._figures.begin(unattended=False)

    def end_typed(self) -> None:
        if self._typed:
            self._typed = False
            self._figures.end()
            self._end(self._shell.last_execution_result)

    def _accept(self, order: Message) -> None:
        self._latest = order["cell"] = Cell(order.get("cell", 0), order.get("code", ""))
        self._orders.put(order)

    def _interrupt(self, message: Message) -> None:
        if message["cell"] == self._latest.id:
            self._interrupts.follow_up(self._latest, message)
        self._channel.send({"op": "reply", "id": message["id"]})

    def _watch(self, message: Message) -> None:
        self._watched = message.get("on", False)

    def _run(self, cell: Cell) -> None:
        shell, result = self._shell, None
        changes: list[tuple[Any, str, object]] = [
            (shell.displayhook, "write_output_prompt", lambda: None),
            (shell.displayhook, "write_format_data", self._write_result),
        ]
        if type(shell.loop_runner).__name__ == "_AsyncIORunner":
            changes.append((_Traits(shell), "loop_runner", self._interrupts.run_async))
        self._channel.event("begin", count=shell.execution_count)
        self._figures.begin(unattended=True)
        with self._unattended.cell(f"{self._marker}-{cell.id}", changes), suppress(KeyboardInterrupt):
            try:
                self._interrupts.arm(cell)
                if not cell.cancelled:
                    result = shell.run_cell(cell.code, store_history=True)
            finally:
                self._interrupts.arm(None)
        self._interrupts.guard()
        self._figures.end()
        self._end(result)

    def _write_result(self, data: dict[str, Any], _: object = None) -> None:
        self._figures.send(data)
        if "text/plain" in data:
            self._libc.fflush(None)
            self._channel.event("result", lines="\n" in data["text/plain"])
            sys.stdout.write(data["text/plain"].encode(errors="backslashreplace").decode() + "\n")

    def _end(self, result: Any) -> None:
        self._libc.fflush(None)  # what C code has printed without a line break
        error = KeyboardInterrupt() if result is None else result.error_before_exec or result.error_in_exec
        self._channel.event("end", failed=error is not None, interrupted=isinstance(error, KeyboardInterrupt))


def _pace_history(history: Any) -> None:
    """Has the thread that saves the history take a burst of cells together. A commit costs more than a small cell."""
    write = history.writeout_cache

    def write_and_pause(conn: object = None) -> None:
        write(conn)
        if conn is not None:  # only that thread has a connection of its own
            time.sleep(_HISTORY_PAUSE_SECONDS)

    vars(history)["writeout_cache"] = write_and_pause


class _Traits:
    """Stands for an object's traits, as if they were plain attributes."""

    def __init__(self, owner: Any) -> None:
        self.__dict__ = owner._trait_values
