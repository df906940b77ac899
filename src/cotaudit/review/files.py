"""Writing a study's own files."""

from collections.abc import Iterable
from pathlib import Path

import tomlkit

from cotaudit.study.errors import InputError
from cotaudit.study.folder import write_whole
from cotaudit.study.rubrics import Rubric


def rubric_files(folder: Path, rubrics: Iterable[Rubric]) -> dict[str, bytes]:
    """The content of each rubric's file, by its path within a study."""
    files = {
        f"rubrics/{rubric.name}.toml": tomlkit.dumps(rubric.model_dump(mode="json", exclude={"version"})).encode()
        for rubric in rubrics
    }
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise InputError(f"{folder / name} is in the way of a rubric of the same name. Move it elsewhere.")
    return files


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_whole(folder / name, content)
