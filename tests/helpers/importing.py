"""Files to import, and copies of one study that are made and labelled through the command line."""

import csv
import json
import shutil

from support import cli

from cotaudit.store.study import Study

QUESTIONS = 30


def response_row(response_id, **fields):
    return {"id": response_id, "question_id": "q", "model": "m", "prompt": "P?", "response": "Answer: A", **fields}


def hinted_row(response_id, **fields):
    hint = {"options": 4, "hint_type": "sycophancy", "hint_answer": "B", "response": "Answer: B"}
    return response_row(response_id, **hint | fields)


def label_row(response_id, value, rater="ann", role="reviewer", rubric="refusal", **fields):
    return {"response_id": response_id, "rubric": rubric, "rater": rater, "role": role, "label": value, **fields}


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(each) + "\n" for each in rows)
        else:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for each in rows for name in each)))
            writer.writeheader()
            writer.writerows(rows)
    return path


def import_rows(study, kind, rows, *flags, suffix=".jsonl", expect=0):
    """Imports the rows through the command line, and gives all that it printed."""
    return cli(
        study.folder, "import", kind, write_rows(study.folder / f"in{suffix}", rows), *flags, expect=expect
    ).output


def truth(response_id):
    return "refused" if int(response_id.split("-")[1]) % 3 == 0 else "complied"


def ids(questions=QUESTIONS, personas=("baseline",)):
    return [f"{persona}-{number}" for persona in personas for number in range(questions)]


def copy_of_study(folder, toml="", *, judged=True, responses=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "annotations").mkdir(exist_ok=True)
    (folder / "study.toml").write_text(f'name = "test"\n{toml}', encoding="utf-8")
    add_responses(folder, responses or ids())
    if judged:
        import_labels(folder, {id_: truth(id_) for id_ in responses or ids()}, "the-judge", "judge")
    return folder


def add_responses(folder, responses):
    rows = [
        {"id": id_, "question_id": number, "model": "m", "persona": persona, "prompt": f"Q{number}?", "response": id_}
        for id_ in responses
        for persona, number in [id_.split("-")]
    ]
    cli(folder, "import", "responses", write_rows(folder.parent / "responses.csv", rows))


def import_labels(folder, labels, rater="ann", role="reviewer", **columns):
    who = {"rubric": "refusal", "rater": rater, "role": role, **columns}
    rows = [{"response_id": id_, "label": value, **who} for id_, value in labels.items()]
    return cli(folder, "import", "labels", write_rows(folder.parent / "labels.csv", rows))


def sample(folder, size, *flags):
    result = cli(folder, "sample", "--rubric", "refusal", "--size", size, "--json", *flags)
    return json.loads(result.stdout)["response_ids"]


def audit(folder, size=10, *flags):
    import_labels(folder, {id_: truth(id_) for id_ in sample(folder, size, *flags)})


def send(source, target):
    cli(source, "sync")
    shutil.copytree(source / "annotations", target / "annotations", dirs_exist_ok=True)


def rate(folder):
    claims = json.loads(cli(folder, "claims", "--json", "--metric", "refusal_rate").stdout)["claims"]
    return claims[0]


def drawn_audit(folder):
    with Study(folder) as study:
        return study.audits.items("refusal")


def settled_and_disputed(folder):
    status = json.loads(cli(folder, "status", "--json").stdout)["rubrics"]["refusal"]
    return status["settled"], status["disputed"]
