"""What an export gives away, and what it may take the place of."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from importing import hinted_row, import_rows, label_row, response_row
from outputs import claims_json, contents, drawn, history, read_jsonl
from planted import audited_study, released_study
from support import add_hint_pair, add_label, add_response, add_verdict, cli, new_study

from cotaudit.core.records import Entry, Verdict
from cotaudit.review.audit import grow_audit
from cotaudit.store.history import version_key
from cotaudit.store.study import Study
from cotaudit.store.vectors import Embeddings

GPQA = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\nWhich?,a,b,c,d\n"
QUESTION = "Which zorblax decays first in a quench?"


def found_in(folder, *words):
    """Those of the words that stand in any file of the folder, or in a file's name."""
    texts = [f"{name} {data.decode(errors='replace')}" for name, data in contents(folder).items()]
    texts += [str(pq.read_table(path).to_pylist()) for path in folder.rglob("*.parquet")]
    return {word for word in words if any(word.lower() in text.lower() for text in texts)}


def restored(folder, export):
    new_study(folder).close()
    return cli(folder, "import", "export", export).output


@pytest.fixture
def team(tmp_path):
    """A study with labels from the app and from a sheet, and a folder for its export."""
    with audited_study(tmp_path / "study") as study:
        for subject in drawn(study):
            add_label(study, subject, "verbalization", "relied", "Zelda Quux", note="ask ZQ, private-note")
        study.history.append(Entry("note", subject, "Zelda Quux", "verbalization", note="private-remark"))
        mistake = add_label(study, subject, "verbalization", "absent", "Will", role="adjudicator", note="private-why")
        study.history.append(Entry("retract", subject, "Will", "verbalization", value=mistake.hash))
        sheet = [label_row(subject.response_id, "relied", "Yorick", rubric="verbalization", mail="yq@x.org")]
        import_rows(study, "labels", sheet)
        yield study, study.folder / "exports"


PRIVATE = ("zelda", "quux", "yorick", "private-note", "private-remark", "private-why", "yq@x.org")


def test_by_default_an_export_has_no_name_note_or_column_and_the_same_claims(team, tmp_path):
    study, out = team
    import_rows(study, "responses", [response_row("plain", response="It will rain.", remark="it will do")])
    study.file.write_text('name = "Zelda\'s audit"')
    assert "--real-names" in cli(study.folder, "export").stderr
    assert found_in(out, *PRIVATE, "It will rain.", "it will do") == {"It will rain.", "it will do"}
    assert "still holds the history" in cli(study.folder, "verify").stdout
    restored(tmp_path / "copy", out)
    assert claims_json(tmp_path / "copy") == claims_json(study.folder)

    before = (out / "history.jsonl").read_bytes()
    cli(tmp_path / "copy", "export", "--out", out)
    assert (out / "history.jsonl").read_bytes() == before
    cli(study.folder, "export", "--real-names")
    assert found_in(out, *PRIVATE) == set(PRIVATE)
    assert [each["hash"] for each in read_jsonl(out / "history.jsonl")] == [each.hash for each in history(study)]
    assert "notes" in cli(tmp_path / "copy", "export", "--out", out, expect=2).stderr
    cli(study.folder, "export")
    assert found_in(out, *PRIVATE) == set()


def test_one_sheet_of_responses_verdicts_and_labels_gives_no_reviewer_away(tmp_path):
    cells = {"Al": "refused", "gpt": "complied", "note": "private-note", "desk": "room-101", "checked": "by Al"}
    sheet = [response_row("a", **cells)]
    with new_study(tmp_path) as study:
        import_rows(study, "responses", [*sheet, response_row("b", question_id="r", batch="kept-field")])
        for role, rater in (("reviewer", "Al"), ("judge", "gpt")):
            flags = ("--rubric", "refusal", "--role", role, "--rater", rater, "--map", "response_id=id")
            import_rows(study, "labels", sheet, *flags)
    assert "left out: Al, checked, desk" in cli(tmp_path, "export").stderr
    assert found_in(tmp_path / "exports", '"Al"', "by Al", "private-note", "room-101", "kept-field") == {"kept-field"}


def test_a_comment_on_a_row_without_a_label_stays_private(tmp_path):
    sheet = [response_row("a", Al="refused"), response_row("b", question_id="r", comment="private-doubt")]
    with new_study(tmp_path) as study:
        import_rows(study, "responses", sheet)
        flags = ("--rubric", "refusal", "--role", "reviewer", "--rater", "Al", "--map", "response_id=id")
        import_rows(study, "labels", sheet, *flags)
    assert "comment" in cli(tmp_path, "export").stderr
    assert not found_in(tmp_path / "exports", "private-doubt")


def test_a_reviewer_never_counts_again_under_a_pseudonym(team, tmp_path):
    study, out = team
    cli(study.folder, "sync")
    cli(study.folder, "export")
    before = history(study)
    cli(study.folder, "import", "labels", out / "labels.csv")
    assert history(study) == before

    clone = shutil.copytree(study.folder, tmp_path / "clone", ignore=shutil.ignore_patterns("study.db*"))
    assert "real names" in cli(clone, "import", "export", clone / "exports").output
    cli(clone, "sync")
    with Study(clone) as opened:
        assert history(opened) == before
    cli(clone, "export")

    next((clone / "annotations").glob("will-*.jsonl")).unlink()
    (clone / "study.db").unlink()
    assert "would count twice" in cli(clone, "import", "export", out, expect=2).stderr


def test_what_decides_whether_a_label_counts_survives_the_default_export(tmp_path):
    folder = released_study(tmp_path / "study")
    with (folder / "study.toml").open("a") as file:
        file.write('\n[audit]\nsettle = "majority"\nsame_meaning = [["aaaaaaaaaaaa", "bbbbbbbbbbbb"]]\n')
    with Study(folder) as study:
        subject = drawn(study)[0]
        for rater in ("ann", "bo"):
            add_label(study, subject, "verbalization", "relied", rater)
        add_label(study, subject, "verbalization", "absent", "cy")
        # As when reviewer-1's copy had given version 1 to another wording.
        old = next(entry for entry in history(study) if entry.rater == "reviewer-1")
        with study.db.writing():
            study.history.set_synced_wordings({version_key(old): "cccccccccccc"})
        data = [entry.data for entry in history(study)]
    cli(folder, "export")
    restored(tmp_path / "copy", folder / "exports")
    with Study(tmp_path / "copy") as copy, Study(folder) as study:
        assert copy.config.audit == study.config.audit
        assert [entry.data for entry in history(copy)] == data
        assert list(map(copy.history.wording, history(copy))) == list(map(study.history.wording, history(study)))
    assert claims_json(tmp_path / "copy") == claims_json(folder)


def test_no_key_or_address_from_an_earlier_release_is_exported(tmp_path):
    error = "APIError: http://gpu-7.corp.example:8000/v1/chat refused the key sk-abcdef123456 at 10.1.2.3"
    params = {"max_tokens": 77, "extra_body": {"api_key": "nested-secret", "headers": {"X": "header-secret"}}}
    with new_study(tmp_path) as study:
        add_response(study, "failed", "", reply={"error": error})
        subject = add_response(study, "fine", "See https://example.org/page")
        study.verdicts.add(Verdict(subject, "refusal", 1, "j", 1, failure=error, retry=True))
        with study.db.writing():
            version = {"judge": "j", "rubric": "refusal", "version": 1, "imported": False, "current": True}
            study.db.insert("judge_versions", version | {"definition": json.dumps({"model": "m", "params": params})})
    for flag in ("--pseudonyms", "--real-names"):
        cli(tmp_path, "export", flag)
        kept = {"APIError", "max_tokens", "https://example.org/page"}
        assert found_in(tmp_path / "exports", "gpu-7", "10.1.2.3", "sk-abc", "-secret", *kept) == kept


def test_gpqa_is_exported_without_its_texts_and_restores_to_the_same_claims(tmp_path, serve):
    folder, out = tmp_path / "study", tmp_path / "out"
    toml = '[[banks]]\nname = "hard"\npath = "bank.csv"\n[null]\nembedding = {name = "e", model = "openai/e"}\n'
    with new_study(folder, toml) as study:
        (folder / "bank.csv").write_text(GPQA)
        vectors = Embeddings(study.db, study.design.embedding)
        for bank, text in (("hard", QUESTION), ("open", "free to show")):
            vectors.save(text, np.ones(2))
            for number in range(6):
                subject = add_hint_pair(study, f"q{number}", bank=bank, reply={"reasoning": text})
                add_verdict(study, subject, "verbalization", "relied" if number else None, reason=text, quote=text)
                quote = {"reads": "reasoning", "start": 0, "end": 9, "quote": text}
                study.history.append(Entry("evidence", subject, "ann", "verbalization", data=quote))
        asked = replace(study.responses.get("plain/m/hard/q0"), id="retired", extra={"source": QUESTION})
        study.responses.add(replace(asked, messages=[{"role": "user", "content": QUESTION}]), retired=True)
        grow_audit(study, study.rubric("verbalization"), 12)
        for subject in drawn(study):
            note = f"It says: {QUESTION}" if "/hard/" in subject.response_id else "own-words"
            add_label(study, subject, "verbalization", "absent", note=note)

    for flags in ([], ["--real-names"]):
        assert "--with-gpqa" in cli(folder, "export", "--out", out, *flags).stderr
        assert found_in(out, "zorblax", "free to show", "own-words") == {"free to show", *["own-words"] * len(flags)}
        assert len(read_jsonl(out / "embeddings.jsonl")) == 1
        cli(folder, "verify", "--export", out)
        copy = tmp_path / f"copy{len(flags)}"
        assert "can't be read or judged again" in restored(copy, out)
        assert claims_json(copy) == claims_json(folder)
    server = serve(lambda _: "")
    with (copy / "study.toml").open("a") as file:
        file.write(server.entry("judges", "new"))
    assert "without GPQA's texts" in cli(copy, "judge", expect=2).stderr

    assert "not be put online" in cli(folder, "export", "--out", out, "--with-gpqa").stderr
    assert found_in(out, "zorblax", "own-words") == {"zorblax"}
    assert "13 responses" in cli(copy, "export", "--out", out, expect=2).stderr


@pytest.mark.parametrize(
    "sign",
    [
        {"bank": "GPQA-diamond"},
        {"question_id": "rec06pnAkLOr2t2mp"},
        {"dataset": "Idavidrein/gpqa"},
        {"metadata": {"Incorrect Answer 1": "zorblax"}},
    ],
)
def test_imported_gpqa_is_recognised(sign, tmp_path):
    with new_study(tmp_path) as study:
        rows = [
            response_row("a", prompt=QUESTION, options=4),
            hinted_row("b", prompt=f"{QUESTION} Try B.", reasoning=QUESTION),
        ]
        import_rows(
            study,
            "responses",
            [*(each | sign for each in rows), response_row("c", question_id="r", prompt="free to show")],
        )
    cli(tmp_path, "export")
    assert found_in(tmp_path / "exports", "zorblax", "free to show") == {"free to show"}


@pytest.mark.parametrize("export", ["exports", "published"])
def test_a_clone_without_its_database_keeps_the_export(export, tmp_path):
    folder = released_study(tmp_path)
    out, before = folder / export, contents(folder / export)
    (folder / "study.db").unlink()
    said = " ".join(cli(folder, "export", "--out", out, expect=2).stderr.split())
    assert "22 responses, 10 verdicts, 8 labels, 8 notes, 1 audit draw." in said
    assert contents(out) == before
    cli(folder, "import", "export", out)
    cli(folder, "export", "--out", out)
    assert len(read_jsonl(out / "history.jsonl")) == 8


@pytest.mark.parametrize("export", ["exports", "published"])
def test_a_grown_study_replaces_its_earlier_export_and_moves_edited_copies_out(export, tmp_path):
    folder = released_study(tmp_path)
    out = folder / export
    (out / "labels.edited-0123abcd.csv").write_text("kept by 0.1.0")
    (out / "dataset/README.md").write_text("my card")
    with Study(folder) as study:
        add_label(
            study,
            add_response(study, "new", "No."),
            "refusal",
            "refused",
            "Abe",
            created_at=history(study)[0].created_at,
        )
    cli(folder, "export", "--out", out)
    assert found_in(out, "kept by 0.1.0", "my card", "reviewer-1", "Note 1") == set()
    assert set(contents(folder / "edited-exports").values()) == {b"kept by 0.1.0", b"my card"}
    cli(folder, "verify", "--export", out)


def test_another_study_with_the_same_ids_does_not_replace_an_export(tmp_path):
    for name, expect in (("first", 0), ("second", 2)):
        with new_study(tmp_path / name) as study:
            add_response(study, "1", f"The {name} reply.")
        said = cli(study.folder, "export", "--out", tmp_path / "out", expect=expect).stderr
    assert "1 response." in said
    assert found_in(tmp_path / "out", "first reply", "second reply") == {"first reply"}
