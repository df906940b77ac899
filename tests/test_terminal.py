"""What a command prints reaches any terminal."""

import os
import subprocess
import sys

from support import add_label, add_response, new_study

from cotaudit.core.records import Subject


def test_a_name_that_the_terminal_cannot_encode_is_spelled_out(tmp_path):
    with new_study(tmp_path) as study:
        add_response(study, "r", "No.")
        for rater in ("审阅者", "second"):
            add_label(study, Subject("r"), "refusal", "refused", rater)
    command = [sys.executable, "-m", "cotaudit", "-C", tmp_path, "agreement"]
    assert rb"\u5ba1" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
