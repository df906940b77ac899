"""Makes the run that `cotaudit demo --recorded` opens: python scripts/record_demo.py WORK_FOLDER

It goes on where it stopped, if it is given the same folder again.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from cotaudit.export.manifest import MANIFEST
from cotaudit.export.restore import DATA_FILES
from cotaudit.study.folder import DATASETS, create_study


def record(folder: Path) -> None:
    if not (folder / "study.toml").exists():
        create_study(folder, "recorded-demo")
    for command in ("run", "judge", "export"):
        subprocess.run([sys.executable, "-m", "cotaudit", "-C", folder, command], check=True)

    # Only what `import export` reads is shipped: the demo writes the rest again.
    exported, shipped = folder / "exports", DATASETS / "recorded-demo"
    shipped.mkdir(exist_ok=True)
    kept = (*DATA_FILES, ".gitattributes")
    for name in kept:
        shutil.copyfile(exported / name, shipped / name)
    manifest = json.loads((exported / MANIFEST).read_text(encoding="utf-8"))
    manifest["files"] = {name: manifest["files"][name] for name in DATA_FILES}
    (shipped / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
