"""A short run of benchmarks/faults.py."""

import subprocess
import sys
from pathlib import Path


def test_faults_and_a_kill_lose_no_trial_and_repeat_only_calls_in_flight():
    script = Path(__file__).parents[2] / "benchmarks" / "faults.py"
    options = ["--calls", "80", "--kills", "1", "--concurrency", "16", "--timeout", "3"]
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "80 responses to 80 trials" in done.stdout
