"""Runs as `python -c`. It imports the extension from perch's first message, so that nothing needs installing."""

import sys


def bootstrap() -> None:
    # A json.py in the working directory must not stand in for the real one. IPython adds the folder again.
    sys.path[:] = [folder for folder in sys.path if folder]
    import json
    import os
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("perch needs Python 3.8 or later, and this is " + sys.executable + "; name another with --python")
    if os.name == "nt":  # a child there inherits only the three standard streams
        incoming, outgoing = os.dup(0), os.dup(2)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
    else:
        incoming, outgoing = 3, 4
    os.set_inheritable(incoming, False)
    os.set_inheritable(outgoing, False)
    reader = os.fdopen(incoming, "rb")
    settings = json.loads(reader.readline())
    sources = settings["modules"]

    class Importer:
        def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
            return ModuleSpec(name, self, is_package="." not in name) if name in sources else None  # type: ignore[arg-type]

        def create_module(self, spec: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            exec(compile(sources[module.__name__], "<" + module.__name__ + ">", "exec"), module.__dict__)

    sys.meta_path.insert(0, Importer())
    from perch_session.main import main

    main(reader, outgoing, settings)


bootstrap()
