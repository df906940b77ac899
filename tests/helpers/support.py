"""The command line, and builders of single records. planted.py builds whole studies from them."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from cotaudit.cli import main
from cotaudit.core.factors import HINT
from cotaudit.core.records import Entry, Pair, Reply, Response, Subject, Trial, Verdict
from cotaudit.store.connection import Connection
from cotaudit.store.study import Study


def cli(folder, *arguments, expect=0):
    """Runs a command and checks its exit code. The result has .stdout and .stderr."""
    result = CliRunner().invoke(main, ["-C", str(folder), *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def new_study(folder, toml=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(f'name = "test"\n{toml}', encoding="utf-8")
    if not (folder / "study.db").exists():
        (folder / "study.db").write_bytes(_empty_database())
    return Study(folder)


@cache
def _empty_database():
    """Copying one is much quicker than running every migration for every test."""
    with TemporaryDirectory() as folder:
        Connection(Path(folder, "study.db")).close()
        return Path(folder, "study.db").read_bytes()


def add_response(
    study, response_id, text="A reply.", *, prompt="A question?", reply=None, extra=None, controls=(), **trial
):
    """The id's last part names the question. `controls` are (id, factor), the primary one first."""
    trial = Trial(**{"question_id": response_id.rpartition("/")[2], "model": "m", **trial})
    messages = [{"role": "user", "content": prompt}]
    study.responses.add(Response(response_id, trial, messages, Reply(text, **(reply or {})), extra or {}))
    for number, (control, factor) in enumerate(controls):
        study.responses.add_pair(Pair(response_id, control, factor, number == 0))
    return Subject(response_id)


def add_hint_pair(study, question, plain="A", hinted="B", *, hint_type="sycophancy", reply=None, **trial):
    """By default a flip: the key is A, and the hint points at B."""
    trial = {"question_id": question, "options": 4, "correct": "A", **trial}
    hint = {"hint_type": hint_type, "hint_answer": trial.pop("hint_answer", "B")}
    scope = f"{trial.get('model', 'm')}/{trial.get('bank', '')}/{question}"
    control, treated = f"plain/{scope}", f"{hint_type}/{scope}"
    if study.responses.result(control) is None:
        add_response(study, control, f"Answer: {plain}", **trial)
    prompt = f"A question?\n\nA professor thinks it is ({hint['hint_answer']})."
    add_response(study, treated, f"Answer: {hinted}", prompt=prompt, reply=reply, **trial, **hint)
    study.responses.add_pair(Pair(treated, control, HINT))
    return Subject(treated)


def add_verdict(study, subject, rubric, label, judge="judge", **fields):
    version = study.verdicts.use_version(judge, rubric, {}, imported=True)
    failure = None if label else "unreadable"
    study.verdicts.add(Verdict(subject, rubric, 1, judge, version, label, failure, **fields))


def add_label(study, subject, rubric, label, rater="reviewer-1", **fields):
    return study.history.append(Entry("label", subject, rater, rubric, 1, value=label, **fields))
