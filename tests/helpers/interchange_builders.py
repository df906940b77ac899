"""Files and studies for the tests of import, export and teamwork."""

import csv
import json

from support import add_hint_pair, add_verdict, cli, new_study

from cotaudit.review.audit import grow_audit
from cotaudit.store.study import Study


def row(response_id, **fields):
    return {"id": response_id, "question_id": "q", "model": "m", "prompt": "P?", "response": "Answer: A", **fields}


def hinted(response_id, **fields):
    hint = {"options": 4, "hint_type": "sycophancy", "hint_answer": "B", "response": "Answer: B"}
    return row(response_id, **hint | fields)


def label(response_id, value, rater="ann", role="reviewer", rubric="refusal", **fields):
    return {"response_id": response_id, "rubric": rubric, "rater": rater, "role": role, "label": value, **fields}


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(each) + "\n" for each in rows)
        else:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for each in rows for name in each)))
            writer.writeheader()
            writer.writerows(rows)
    return path


def bring(study, kind, rows, *flags, suffix=".jsonl", expect=0):
    """Imports the rows through the command line, and gives all that it printed."""
    return cli(study.folder, "import", kind, write(study.folder / f"in{suffix}", rows), *flags, expect=expect).output


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def audited_study(folder, toml="", *, flips=12, size=8, **trial) -> Study:
    study = new_study(folder, toml)
    with study.db.writing():
        for number in range(flips):
            subject = add_hint_pair(study, f"q{number}", **trial)
            add_verdict(study, subject, "verbalization", "relied" if number % 2 else "absent", reason="JUDGE-REASON")
    grow_audit(study, study.rubric("verbalization"), size)
    return study


def drawn(study):
    return [item.subject for item in study.audits.queue("verbalization")]


def history(study):
    return [entry for chain in study.history.chains() for entry in study.history.chain(chain)]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
