"""Writes documentation from the live objects: a list of packages, or the page of a package, class, method or function."""

from __future__ import annotations

import difflib
import inspect
import re
import sys
from types import ModuleType
from typing import Any, Callable

from .channel import RefusedError
from .packages import public_names

_LONGEST_SIGNATURE = 160  # in an overview


class Docs:
    def __init__(self, modules: dict[str, ModuleType], namespace: dict[str, Any], scheme: str) -> None:
        own = {name: module for name, module in modules.items() if _scheme(name.partition(".")[0]) == scheme}
        self._modules, self._namespace, self._scheme = own or modules, namespace.copy(), scheme

    def read(self, kind: str, names: list[str]) -> str:
        pages: dict[str, Callable[..., list[str]]] = {
            "packages": self._packages,
            "package": self._package,
            "class": self._class,
            "method": self._method,
            "function": self._function,
        }
        return "\n\n".join(part for part in pages[kind](*names) if part) + "\n"

    def _packages(self) -> list[str]:
        if not self._modules:
            return [
                "No package was named with --package. Any module that the session has imported can be read as "
                f"{self._scheme}://package/NAME."
            ]
        entries = [_entry(name, _paragraph(module)) for name, module in sorted(self._modules.items())]
        return ["# Packages", f"Read one as {self._scheme}://package/NAME.", "\n".join(entries)]

    def _package(self, name: str) -> list[str]:
        short = {full: module for full, module in self._modules.items() if full.endswith("." + name)}
        module = self._modules.get(name) or self._choose("package", name, short, list(self._modules))[1]
        members = sorted(public_names(module).items())
        parts = [f"# {module.__name__}", _doc(module)]
        children = [full for full in sorted(self._modules) if full.rpartition(".")[0] == module.__name__]
        if children:
            parts += ["## Sub-packages", "\n".join(_entry(full, _line(self._modules[full])) for full in children)]
        for class_name, value in members:
            if inspect.isclass(value):
                methods = [_entry(member, _line(method)) for member, method in _members(value, inherited=False)]
                parts += [f"## class {class_name}", _paragraph(value), "\n".join(methods)]
        functions = [
            _entry(member + _signature(value, brief=True), _line(value)) for member, value in members if _is_function(value)
        ]
        return [*parts, "## Functions", "\n".join(functions)] if functions else parts

    def _class(self, name: str) -> list[str]:
        full, value = self._find("class", name, inspect.isclass)
        bases = ", ".join(base.__name__ for base in value.__bases__ if base is not object)
        parts = [f"# class {full}{_signature(value)}", bases and f"Bases: {bases}", _doc(value)]
        for title, are_methods in (("## Methods", True), ("## Properties", False)):
            entries = [
                _entry(member + (_signature(found, brief=True) if are_methods else ""), _paragraph(found))
                for member, found in _members(value, inherited=True)
                if callable(found) == are_methods
            ]
            parts += [title, "\n".join(entries)] if entries else []
        return parts

    def _method(self, class_name: str, name: str) -> list[str]:
        full, owner = self._find("class", class_name, inspect.isclass)
        method = _member(owner, name)
        if method is None:
            known = [member for member, _ in _members(owner, inherited=True)]
            raise RefusedError(f"the class {full} has no method {name!r}{_nearest(name, known)}")
        return [f"# {full}.{name}{_signature(method) if callable(method) else ''}", _doc(method)]

    def _function(self, name: str) -> list[str]:
        full, value = self._find("function", name, _is_function)
        return [f"# {full}{_signature(value)}", _doc(value)]

    def _find(self, kind: str, name: str, fits: Callable[[Any], bool]) -> tuple[str, Any]:
        if "." in name and fits(value := self._resolve(name)):
            return name, value
        # An object with several names counts under the shallowest. A match at a package's top level hides deeper ones.
        found: dict[int, tuple[str, Any]] = {}
        known: set[str] = set()
        for module_name, module in self._modules.items():
            for member, value in public_names(module).items():
                if fits(value):
                    known.add(member)
                    if f".{module_name}.{member}".endswith("." + name):
                        found.setdefault(id(value), (f"{module_name}.{member}", value))
        matches = dict(found.values())
        matches = {full: value for full, value in matches.items() if full.count(".") == 1} or matches
        if not matches and fits(value := self._resolve(name)):
            return name, value
        known.update(member for member, value in self._namespace.items() if fits(value))
        return self._choose(kind, name, matches, sorted(known))

    def _choose(self, kind: str, name: str, matches: dict[str, Any], known: list[str]) -> tuple[str, Any]:
        if kind == "package" and not matches and inspect.ismodule(module := self._resolve(name)):
            return name, module
        if len(matches) > 1:
            raise RefusedError(f"{name!r} could be any of these, so give one in full: {', '.join(sorted(matches))}")
        if not matches:
            hint = _nearest(name if kind == "package" else name.rpartition(".")[2], known)
            raise RefusedError(f"there is no {kind} {name!r}{hint or f'; see {self._scheme}://packages'}")
        return next(iter(matches.items()))

    def _resolve(self, name: str) -> Any:
        """Follows a dotted name from a module that is imported, or from the namespace. It imports nothing."""
        parts = name.split(".")
        starts = [(sys.modules.get(".".join(parts[:end])), parts[end:]) for end in range(len(parts), 0, -1)]
        for value, rest in [(self._namespace.get(parts[0]), parts[1:]), *starts]:
            for part in rest:
                value = _member(value, part) if inspect.ismodule(value) or inspect.isclass(value) else None
            if value is not None:
                return value
        return None


def _scheme(package: str) -> str:
    return package.lower().replace("_", "-").strip("-")


def _is_function(value: Any) -> bool:
    wraps_one = callable(value) and not inspect.isclass(value)
    return inspect.isroutine(value) or (wraps_one and isinstance(_member(value, "__name__"), str))


def _member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except Exception:
        return None


def _members(owner: type, inherited: bool) -> list[tuple[str, Any]]:
    """A class's public methods and properties."""
    names = sorted(name for name in (dir(owner) if inherited else vars(owner)) if not name.startswith("_"))
    members = [(name, _member(owner, name)) for name in names]
    return [(name, value) for name, value in members if _is_function(value) or hasattr(type(value), "__get__")]


def _doc(value: Any) -> str:
    return (inspect.getdoc(value) or "").strip()


def _paragraph(value: Any) -> str:
    """The first paragraph on one line, after any heading."""
    paragraphs = [" ".join(re.sub(r"(?m)^\s*([=*~^#-])\1{2,}\s*$", "", p).split()) for p in re.split(r"\n\s*\n", _doc(value))]
    is_heading = bool(re.match(r"([=*~^#-]{3,}\n)?.*\n[=*~^#-]{3,}\s*\n\s*\n", _doc(value)))
    return paragraphs[1] if is_heading and len(paragraphs) > 1 else paragraphs[0]


def _line(value: Any) -> str:
    sentence = re.split(r"(?<=\.) (?=[A-Z])", _paragraph(value), maxsplit=1)[0]
    return sentence if len(sentence) <= 120 else sentence[:119] + "…"


def _signature(value: Any, brief: bool = False) -> str:
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return "(...)"
    if brief and len(str(signature)) > _LONGEST_SIGNATURE:
        bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
        signature = signature.replace(parameters=bare, return_annotation=signature.empty)
    return re.sub(r" at 0x[0-9a-fA-F]+>", ">", str(signature))


def _entry(name: str, summary: str) -> str:
    return f"- `{name}`: {summary}" if summary else f"- `{name}`"


def _nearest(name: str, known: list[str]) -> str:
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), list(by_lower), n=5, cutoff=0.6)
    nearest += [lower for lower in by_lower if name.lower() in lower and lower not in nearest][: 5 - len(nearest)]
    return f"; the nearest: {', '.join(by_lower[lower] for lower in nearest)}" if nearest else ""
