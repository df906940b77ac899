"""The manual stays true to the program."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from importing import hinted_row, response_row, write_rows

from cotaudit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/README.md"))]
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "command_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run scripts/command_reference.py"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for line in re.findall(r"(?m)(?:^\s*|`)cotaudit (?:-C \S+ )?([a-z]+ [^`\n#]*--[^`\n#]*)", text):
        words, command = shlex.split(line.rstrip("\\ ")), main
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", line)) <= flags, line


def test_commands_that_call_no_model_do_not_load_litellm(tmp_path):
    """It takes longer to import than most commands take to run."""
    rows = write_rows(tmp_path / "in.jsonl", [response_row("plain", options=4), hinted_row("hinted")])
    commands = [["init"], ["import", "responses", str(rows)], ["status"], ["claims"], ["sync"], ["export"], ["verify"]]
    code = f"import sys; from cotaudit.cli import main\nfor each in {commands}: main(each, standalone_mode=False)\n"
    code += "print('litellm' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Exported 2 responses" in printed.stdout and printed.stdout.split()[-1] == "False"


def test_help_loads_no_heavy_library():
    code = "import sys; from cotaudit.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"litellm", "pandas", "numpy", "pydantic", "textual", "sqlite_utils"} & set(loaded)
