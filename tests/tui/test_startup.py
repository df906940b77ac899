import subprocess
import sys

from reviewing import flips


def test_opening_the_app_loads_no_heavy_library(tmp_path):
    """Each takes seconds to import. Without a terminal, `review` stops just before the app would draw."""
    flips(tmp_path, 1)
    script = "import atexit, sys; from cotaudit.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    command = [sys.executable, "-c", script, "-C", tmp_path, "review", "--as", "me"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "needs a terminal" in done.stderr
    assert {"litellm", "numpy", "pandas", "scipy", "sklearn"}.isdisjoint(done.stdout.split())
