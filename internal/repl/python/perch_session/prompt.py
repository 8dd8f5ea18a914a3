"""Leaves the person's prompt when perch has a cell to run, and brings it back as it was."""

from __future__ import annotations

import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable

from .cells import Cells
from .channel import Channel

if TYPE_CHECKING:
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

# How long a cell waits for the person to finish a search of the history.
_SEARCH_SECONDS = 20


class Prompt:
    def __init__(self, shell: TerminalInteractiveShell, channel: Channel, cells: Cells) -> None:
        self._shell, self._channel, self._cells = shell, channel, cells
        self._original: Callable[[], str | None] = shell.prompt_for_code
        self._draft: Any = None
        self._woken, wake = os.pipe()
        os.set_blocking(self._woken, False)

        def on_wake(_: object) -> None:
            os.write(wake, b".")

        channel.handlers["wake"] = on_wake
        vars(shell)["prompt_for_code"] = self._prompt_for_code
        # In a terminal of its own Python has no shell to stop it, so perch does.
        signal.signal(signal.SIGTSTP, lambda *_: channel.ask("suspend"))

    def _prompt_for_code(self) -> str:
        self._cells.end_typed()
        while (code := self._read_line() if self._shell.simple_prompt else self._read()) is None:
            with suppress(BlockingIOError):
                os.read(self._woken, 4096)
            last = self._cells.serve()
            if last and self._shell.pt_app:
                self._shell.pt_app.history.append_string(last)
        if code.strip():
            self._cells.begin_typed(code)
        return code

    def _read(self) -> str | None:
        """Returns None when it left the prompt for perch."""
        app: Any = self._shell.pt_app.app  # type: ignore[union-attr]
        erases, loops = app.erase_when_done, []

        def prepare() -> None:
            if self._draft:
                app.current_buffer.document, self._draft = self._draft, None
            loops.append(app.loop)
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
            for loop in loops:
                if not loop.is_closed():
                    loop.remove_reader(self._woken)

    def _read_line(self) -> str | None:
        """The prompt of --simple-prompt, whose half-typed line the terminal keeps."""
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
