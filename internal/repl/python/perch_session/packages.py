"""Imports the packages of --package into the namespace, and runs the files of --load."""

from __future__ import annotations

import builtins
import importlib
import os
import pkgutil
import sys
import warnings
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .channel import RefusedError

if TYPE_CHECKING:
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

_NOT_API = ("test", "tests", "conftest", "setup")


class Packages:
    def __init__(self, shell: TerminalInteractiveShell, names: list[str]) -> None:
        self._shell = shell
        self.modules: dict[str, ModuleType] = {}
        self.guides: list[str] = []
        for name in names:
            try:
                root = importlib.import_module(name)
            except Exception as failure:
                raise RefusedError(
                    f"{sys.executable} cannot import the package {name} ({type(failure).__name__}: {failure}); "
                    "install it there, or name another Python with --python"
                ) from None
            modules = _import_all(root)
            self.modules.update(modules)
            self.guides += _guides_of(root)
            self._push({name.partition(".")[0]: sys.modules[name.partition(".")[0]]})
            for module in modules.values():
                self._push(public_names(module))

    def _push(self, names: dict[str, Any]) -> None:
        """Adds names to the namespace, except those that are taken already or would hide a builtin."""
        taken = self._shell.user_ns
        free = {name: value for name, value in names.items() if name not in taken and not hasattr(builtins, name)}
        self._shell.push(free, interactive=False)

    def load(self, path: str) -> None:
        shell, extension = self._shell, os.path.splitext(path)[1][1:]
        loader = shell.user_ns.get(f"load_{extension}_file")
        try:
            if callable(loader):
                loader(path)
            elif extension in ("ipy", "ipynb"):
                shell.safe_execfile_ipy(path, raise_exceptions=True)
            else:
                shell.user_ns["__file__"] = path
                shell.safe_execfile(path, shell.user_ns, raise_exceptions=True)
        except (Exception, SystemExit):
            shell.showtraceback()
            print(f"warning: {path} did not load to its end", file=sys.stderr)
        finally:
            shell.user_ns.pop("__file__", None)


def _guides_of(package: ModuleType) -> list[str]:
    """Lists the folders of documentation in a package, and beside it in a checkout."""
    folders = list(vars(package).get("__path__", []))
    parents = [os.path.dirname(folder) for folder in folders]
    folders += [parent for parent in parents if not parent.endswith(("site-packages", "dist-packages"))]
    paths = [os.path.abspath(os.path.join(folder, name)) for folder in folders for name in ("doc", "docs", "guides")]
    return [path for path in paths if os.path.isdir(path)]


def _import_all(root: ModuleType) -> dict[str, ModuleType]:
    """Returns a package's public modules, the shallow ones first."""
    found = [(root.__name__, root)]
    for package_name, package in found:  # the list grows during the loop
        for child in pkgutil.iter_modules(vars(package).get("__path__", [])):
            if child.name.startswith("_") or child.name in _NOT_API:
                continue
            name = f"{package_name}.{child.name}"
            # Importing a module binds its name in the package, which may overwrite a function of that name.
            before = vars(package).get(child.name)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    found.append((name, importlib.import_module(name)))
            except KeyboardInterrupt:
                raise
            except BaseException as failure:
                cause = f"{type(failure).__name__}: {failure}".splitlines()[0]
                print(f"warning: {name} is skipped, as it fails to import ({cause})", file=sys.stderr)
            if before is not None:
                vars(package)[child.name] = before
    return dict(found)


def public_names(module: ModuleType) -> dict[str, Any]:
    """Returns what a module lists in __all__, or else its members that its own package defines."""
    members, root = vars(module).copy(), module.__name__.partition(".")[0]
    if isinstance(declared := members.get("__all__"), (list, tuple)):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            members = {name: _lazy_member(module, name) for name in declared if isinstance(name, str)}
        return {name: value for name, value in members.items() if value is not _MISSING and not name.startswith("_")}
    return {name: value for name, value in members.items() if not name.startswith("_") and _belongs(name, value, root)}


_MISSING = object()


def _lazy_member(module: ModuleType, name: str) -> Any:
    try:
        return getattr(module, name)
    except Exception:
        return _MISSING


def _belongs(name: str, value: Any, root: str) -> bool:
    if issubclass(type(value), ModuleType):
        return False
    try:
        owner = str(value.__module__)
    except Exception:  # plain data
        return name != "TYPE_CHECKING"
    return owner.partition(".")[0] == root
