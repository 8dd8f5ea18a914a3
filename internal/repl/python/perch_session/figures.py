"""Sends matplotlib's figures, and whatever else is displayed as a picture."""

from __future__ import annotations

import base64
import functools
import io
import sys
import weakref
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, Callable, Sequence

from .channel import Channel, warn

_KINDS = ("image/png", "image/jpeg")
_LONGEST_SIDE = 1568  # in pixels; models shrink a larger picture anyway
_MAX_BYTES = 16 << 20
_PYPLOT = "matplotlib.pyplot"


class Figures:
    def __init__(self, shell: Any, channel: Channel) -> None:
        self._channel = channel
        self._formatters = [shell.display_formatter.formatters[kind] for kind in _KINDS]
        self._enabled_before: list[bool] = []
        self._sending = self._unattended = False
        self._earlier: weakref.WeakSet[Any] = weakref.WeakSet()  # the figures that were open when the cell began
        self._sent: weakref.WeakSet[Any] = weakref.WeakSet()

        # This goes before matplotlib's own callback, whose redraw would hide which figures changed.
        shell.events.callbacks["post_execute"].insert(0, self._send_changed)
        self._formatters[0].for_type_by_name("matplotlib.figure", "Figure", self._render)
        publish = shell.display_pub.publish

        def publish_picture(data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
            if not (self.send(data) and self._unattended):
                publish(data, *args, **kwargs)

        vars(shell.display_pub)["publish"] = publish_picture
        _when_imported(_PYPLOT, self._wrap_show)

    def begin(self, unattended: bool) -> None:
        self._sending, self._unattended = True, unattended
        self._sent.clear()
        self._earlier.clear()
        for figure in _open_figures():
            self._earlier.add(figure)
            figure.stale = False
        if unattended:
            self._enabled_before = [formatter.enabled for formatter in self._formatters]
            for formatter in self._formatters:
                formatter.enabled = True

    def end(self) -> None:
        if self._unattended:
            for formatter, enabled in zip(self._formatters, self._enabled_before):
                formatter.enabled = enabled
        self._sending = self._unattended = False

    def send(self, data: dict[str, Any]) -> bool:
        """Sends the picture among an object's representations, if there is one."""
        picture = next((data[kind] for kind in _KINDS if data.get(kind)), None)
        if not self._sending or picture is None:
            return False
        if len(picture) > _MAX_BYTES:
            print(f"[a picture of {len(picture) >> 20} MiB was left out; make it smaller]")
        else:
            self._channel.event("picture", data=picture if isinstance(picture, str) else base64.b64encode(picture).decode())
        return True

    def _render(self, figure: Any) -> bytes:
        out = io.BytesIO()
        dpi = min(figure.dpi, _LONGEST_SIDE / max(figure.get_size_inches()))
        figure.savefig(out, format="png", dpi=dpi, bbox_inches="tight")
        self._sent.add(figure)
        # An open window must still be redrawn.
        figure.stale = sys.modules["matplotlib"].is_interactive()
        return out.getvalue()

    def _send_changed(self) -> None:
        if not self._sending:
            return
        for figure in _open_figures():
            new = figure not in self._earlier
            try:
                if figure not in self._sent and (new or figure.stale) and figure.get_children()[1:]:
                    self.send({"image/png": self._render(figure)})
            except (Exception, SystemExit) as failure:  # drawing runs the user's code
                warn("A figure cannot be drawn", failure)
            # As in a notebook, the next plot begins afresh. The person's figures and windows stay.
            if new and self._unattended and not sys.modules[_PYPLOT].isinteractive():
                sys.modules[_PYPLOT].close(figure)

    def _wrap_show(self, pyplot: ModuleType) -> None:
        show = pyplot.show

        @functools.wraps(show)
        def show_or_send(*args: Any, **kwargs: Any) -> Any:
            self._send_changed()
            if not self._unattended:
                return show(*args, **kwargs)
            self._sent.clear()
            return None

        vars(pyplot)["show"] = show_or_send


def _open_figures() -> list[Any]:
    """Never raises: it runs before every cell, so a broken pyplot would also stop the cell that mends it."""
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    if helpers and _PYPLOT in sys.modules:
        with suppress(Exception):
            managers = sorted(helpers.Gcf.get_all_fig_managers(), key=lambda manager: manager.num)
            return [manager.canvas.figure for manager in managers]
    return []


def _when_imported(name: str, then: Callable[[ModuleType], None]) -> None:
    class Watcher:
        def find_spec(self, wanted: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(wanted, path) if wanted == name else None
            if spec and spec.loader:
                execute = spec.loader.exec_module

                def execute_then(module: ModuleType) -> None:
                    execute(module)
                    then(module)

                vars(spec.loader)["exec_module"] = execute_then
            return spec

    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, Watcher())
