"""The study that version 0.1.0 made. tests/store/test_released.py says what it holds."""

import tarfile
from pathlib import Path

RELEASED = Path(__file__).parents[1] / "store" / "released"


def released_study(folder):
    with tarfile.open(RELEASED / "study-0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
