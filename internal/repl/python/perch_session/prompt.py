"""Leaves the person's prompt when perch has a cell to run, and brings it back as it was."""

from __future__ import annotations

import asyncio
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable

from .cells import Cells
from .channel import Channel, warn, write

if TYPE_CHECKING:
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

# How long a cell waits for the person to finish a search of the history.
_SEARCH_SECONDS = 20
# A prompt that fails twice within this time is broken for good, and is not started again.
_RETRY_SECONDS = 0.1


class Prompt:
    def __init__(self, shell: TerminalInteractiveShell, channel: Channel, cells: Cells) -> None:
        self._shell, self._channel, self._cells = shell, channel, cells
        self._original: Callable[[], str | None] = shell.prompt_for_code
        self._draft: Any = None
        self._failed = float("-inf")
        self._woken, wake = os.pipe()
        os.set_blocking(self._woken, False)

        def on_wake(_: object) -> None:
            write(wake, b".")

        channel.handlers["wake"] = on_wake
        vars(shell)["prompt_for_code"] = self._prompt_for_code
        # Python has no shell in perch's terminal, so Ctrl-Z would do nothing. perch suspends both processes instead.
        signal.signal(signal.SIGTSTP, lambda *_: channel.request("suspend"))

    def _prompt_for_code(self) -> str:
        self._cells.end_typed()
        code = None
        while code is None:
            try:
                code = self._read_or_serve()
            except EOFError:  # Ctrl-D, which IPython handles
                raise
            except Exception as fault:  # IPython would exit
                if time.monotonic() - self._failed < _RETRY_SECONDS:
                    raise
                self._failed = time.monotonic()
                warn("The prompt failed, and starts again", fault)
        if code.strip():
            self._cells.begin_typed(code)
        return code

    def _read_or_serve(self) -> str | None:
        """Returns what the person typed, or None after it has run perch's cells instead."""
        code = self._read_line() if self._shell.simple_prompt else self._read()
        if code is None:
            last = self._cells.serve()
            # perch wakes the prompt only once. If Ctrl-C comes before serve has begun, the byte must still be in the pipe.
            with suppress(BlockingIOError):
                os.read(self._woken, 4096)
            if last and self._shell.pt_app:
                with suppress(Exception):  # the up arrow can do without this cell
                    self._shell.pt_app.history.append_string(last)
        return code

    def _read(self) -> str | None:
        """Shows prompt_toolkit's prompt. Returns None if perch wakes it, and keeps the half-typed text for next time."""
        app: Any = self._shell.pt_app.app  # type: ignore[union-attr]
        erases = app.erase_when_done
        tasks: list[Any] = []

        def prepare() -> None:
            if self._draft:
                app.current_buffer.document, self._draft = self._draft, None
            tasks.append(asyncio.current_task())
            app.loop.call_soon(self._channel.event, "prompt")
            app.loop.add_reader(self._woken, woken)

        def woken() -> None:
            app.loop.remove_reader(self._woken)
            leave(time.monotonic() + _SEARCH_SECONDS, app.future)

        def leave(deadline: float, answer: Any) -> None:
            if answer.done():
                return
            if app._running_in_terminal or (app.layout.is_searching and time.monotonic() < deadline):
                app.loop.call_later(0.05, leave, deadline, answer)
                return
            self._draft = self._shell.pt_app.default_buffer.document  # type: ignore[union-attr]
            app.erase_when_done = True
            app.exit(result=None)

        app.pre_run_callables.append(prepare)
        try:
            return self._original()
        finally:
            app.erase_when_done = erases
            for task in tasks:
                if not (loop := task.get_loop()).is_closed():
                    loop.remove_reader(self._woken)
                    if task.cancel():  # an exception has left this prompt running, and a second one could not start
                        loop.run_until_complete(asyncio.wait([task]))

    def _read_line(self) -> str | None:
        """Shows the prompt of --simple-prompt. The terminal itself keeps a half-typed line."""
        prompts: Any = self._shell.prompts
        print("".join(text for _, text in prompts.in_prompt_tokens()), end="")
        self._channel.event("prompt")
        if sys.stdin not in select.select([sys.stdin, self._woken], [], [])[0]:
            print()
            return None
        code = input()
        while self._shell.check_complete(code)[0] == "incomplete":
            code += "\n" + input("".join(text for _, text in prompts.continuation_prompt_tokens()))
        return code
