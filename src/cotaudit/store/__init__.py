"""The study database: its schema, its migrations and all SQL."""

import sys
from importlib import import_module


def import_sqlite_utils_without_pandas() -> None:
    """sqlite-utils loads pandas and numpy if it can, for types that we don't use, which doubles the start-up.

    Only for our own process: in a notebook, the user's sqlite-utils may need those types.
    """
    unloaded = {"pandas", "numpy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unloaded))  # type: ignore[arg-type]
    try:
        import_module("sqlite_utils")
    finally:
        for name in unloaded:
            del sys.modules[name]
