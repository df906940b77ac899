"""torch and TRL are an optional extra."""

from importlib.util import find_spec

from cotaudit.core.errors import CotauditError


def require_extra() -> None:
    if missing := [name for name in ("torch", "trl") if find_spec(name) is None]:
        raise CotauditError(
            f"Training needs {' and '.join(missing)}. Install cotaudit with its `training` extra: "
            "in its folder, run `pip install '.[training]'`."
        )
