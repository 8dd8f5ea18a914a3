"""Describes the namespace. A cell may be running meanwhile, so it calls no __repr__ that the user wrote."""

from __future__ import annotations

import reprlib
import types
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .channel import Message

if TYPE_CHECKING:
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

_LIMIT = 200
_ABSENT = object()


class _Brief(reprlib.Repr):
    def repr1(self, x: Any, level: int) -> str:
        kind = type(x)
        if kind is int and x.bit_length() > 256:
            return f"an integer of {x.bit_length()} bits"
        if kind in (dict, set, frozenset) and len(x) > 1000:  # reprlib would sort it
            return "{...}"
        if kind is bytes:
            return repr(x[:30]) + "..." * (len(x) > 30)
        if kind in (type(None), bool, int, float, complex, str, range, list, tuple, dict, set, frozenset):
            return super().repr1(x, level)
        return f"<{kind.__name__}>"


def named(shell: TerminalInteractiveShell) -> list[tuple[str, Any]]:
    """Returns the latest variables, oldest first."""
    hidden = shell.user_ns_hidden
    return [
        (name, value)
        for name, value in shell.user_ns.copy().items()
        if isinstance(name, str) and not name.startswith("_") and hidden.get(name, _ABSENT) is not value
    ][-_LIMIT:]


def describe(name: str, value: Any) -> Message:
    return {"name": name, "type": type(value).__name__, "value": _summary(value)[:120]}


def _summary(value: Any) -> str:
    kind = type(value)
    with suppress(Exception):
        if kind is types.ModuleType:
            return str(value.__name__)
        if kind.__module__.partition(".")[0] in ("numpy", "pandas", "torch", "polars") and hasattr(kind, "shape"):
            return f"shape {tuple(value.shape)}" if value.shape else str(value)
        if kind.__module__ in ("pathlib", "pathlib._local", "datetime", "decimal", "fractions"):
            return str(value)
        brief = _Brief()
        brief.maxlevel, brief.maxstring = 2, 80
        text = brief.repr(value)
        if kind in (list, tuple, dict, set, frozenset) and "..." in text:
            return f"{len(value)} items: {text}"
        return "" if text == f"<{kind.__name__}>" else text
    return ""
