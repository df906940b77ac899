import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outputs import contents, drawn, history
from planted import audited_study
from support import add_label, add_response, cli, new_study

from cotaudit.core.records import Entry, Pair, Reply, Response, Subject, Trial, Verdict
from cotaudit.export.restore import restore_export
from cotaudit.export.writing import export_study
from cotaudit.importers.label_files import import_labels
from cotaudit.importers.response_files import import_responses
from cotaudit.review.settling import human_labels
from cotaudit.store.study import Study

AWKWARD = ["=1+1", "'=1", "'", "-2", "@x", "\t+", " =", "a\r\nb\rc", '"', "\u2028", "\0", "NA", "007", " ", "\ufeff"]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=5), min_size=1, max_size=3).map("".join)
extras = st.dictionaries(st.sampled_from(["=batch", "Model", "note", "formula_guard", "n"]), texts | st.integers(0, 9))
questions = st.lists(st.tuples(texts, texts, st.none() | texts, extras, st.booleans()), min_size=1, max_size=3)
acts = st.lists(
    st.tuples(
        st.sampled_from(["label", "label", "verdict", "verdict", "skip", "reveal", "retract", "answer"]),
        st.integers(0, 5),
        st.sampled_from(["ann", "=bo", "cy"]),
        st.sampled_from(["complied", "partial", "refused"]),
        st.booleans(),
        st.none() | texts,
    ),
    max_size=12,
)


def build(study, questions, acts):
    for number, (prompt, text, system, extra, long) in enumerate(questions):
        messages = [{"role": "user", "content": prompt}]
        turns = [*messages, {"role": "assistant", "content": text}] * long + messages
        trial, reply = Trial(f"-{number}", "m", factors={"temperature": 0.5}), Reply(text, system)
        study.responses.add(Response(f"+{2 * number}", trial, turns, reply, extra))
        persona = [{"role": "system", "content": system}] if system else []
        study.responses.add(Response(f"+{2 * number + 1}", replace(trial, persona="p"), persona + messages, reply))
        study.responses.add_pair(Pair(f"+{2 * number + 1}", f"+{2 * number}", "persona"))
    for kind, index, rater, value, flag, note in acts:
        subject = Subject(f"+{index % (2 * len(questions))}")
        if kind == "verdict":
            judge = f"{rater}-judge"
            version = study.verdicts.use_version(judge, "refusal", {"prompt": flag})
            outcome = {"label": value} if note else {"failure": "unreadable"}
            study.verdicts.add(Verdict(subject, "refusal", 1, judge, version, reason=note, **outcome))
        elif kind == "answer":
            study.history.append(Entry("answer", subject, rater))
        elif kind == "retract":
            for entry in history(study)[-1:]:
                study.history.append(Entry("retract", entry.subject, rater, entry.rubric, value=entry.hash))
        else:
            role = "adjudicator" if rater == "cy" else "reviewer"
            value = value if kind == "label" else None
            study.history.append(Entry(kind, subject, rater, "refusal", 1, role, value, flag, note))


def opinions(study, names=None):
    rubric = study.rubric("refusal")
    people = {
        subject: (
            labels.settled,
            labels.audit_says(["refused"]),
            {(names or {}).get(rater, rater): (entry.value, entry.blind) for rater, entry in labels.latest.items()},
        )
        for subject, labels in human_labels(study, rubric).items()
        if labels.latest or labels.ruling
    }
    return people, study.verdicts.current("refusal"), study.judges(rubric)


def notes(study):
    labels = human_labels(study, study.rubric("refusal"))
    return {(subject, rater): entry.note for subject in labels for rater, entry in labels[subject].latest.items()}


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(questions, acts)
def test_every_way_back_gives_the_same_study(questions, acts):
    with tempfile.TemporaryDirectory() as scratch, new_study(Path(scratch) / "source") as source:
        root, out = Path(scratch), Path(scratch) / "out"
        build(source, questions, acts)
        export_study(source, out, real_names=True)
        responses = list(source.responses.all())

        with new_study(root / "whole") as whole:
            restore_export(whole, out)
            assert list(whole.responses.all()) == responses
            assert whole.responses.results() == source.responses.results()
            assert history(whole) == history(source)
            assert list(whole.verdicts.all(every_version=True)) == list(source.verdicts.all(every_version=True))
            assert opinions(whole) == opinions(source)

        for name in ("responses.jsonl", "dataset/audited.csv", "dataset/audited.parquet"):
            with new_study(root / Path(name).suffix) as parts:
                import_responses(parts, out / name)
                for ours, theirs in zip(responses, parts.responses.all(), strict=True):
                    assert replace(theirs, extra={key: theirs.extra[key] for key in ours.extra}) == ours
                assert parts.responses.pairs() == source.responses.pairs()
                if name == "responses.jsonl":
                    import_labels(parts, out / "labels.csv")
                    assert (opinions(parts), notes(parts)) == (opinions(source), notes(source))
                    for study in (parts, source):
                        again = import_labels(study, out / "labels.csv")
                        assert again.labels == again.verdicts == 0
        assert import_responses(source, out / "responses.jsonl").added == 0

        shown = {}
        export_study(source, out, documents=lambda _, names: shown.update(names))
        with new_study(root / "masked") as masked:
            restore_export(masked, out)
            assert opinions(masked) == opinions(source, shown)


TONE = """name = "tone"
question = "Is it \\"rude\\"?"
applies_to = "responses"
reads = "reply"
labels = [{name = "rude", key = "1", meaning = "Yes"}, {name = "polite", key = "2", meaning = "No"}]
splits = [{metric = "rudeness", yes = ["rude"]}]
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "tone.toml").write_text(TONE)
    toml = 'seed = 7\n[[rubrics]]\npath = "tone.toml"\n[audit]\nmargin = 0.1\noverlap = 0.5\n'
    with audited_study(tmp_path / "source", toml) as study:
        subjects = drawn(study)
        for subject in subjects[:6]:
            add_label(study, subject, "verbalization", "relied")
            add_label(study, subject, "tone", "rude")
        study.history.append(Entry("skip", subjects[6], "ann", "verbalization"))
        study.history.append(Entry("answer", subjects[7], "ann", value="C"))
        add_response(study, "other", "Answer: A", question_id="q0", options=4, correct="A", factors={"a": 1, "b": 1})
        study.responses.add_pair(Pair("other", "plain/m//q0", "a"))
        study.responses.add(replace(study.responses.get("other"), id="old"), retired=True)
        cli(study.folder, "export", "--real-names")
        yield study


def test_a_restored_export_gives_the_same_claims_and_the_same_export(source, tmp_path):
    copy, out = tmp_path / "copy", source.folder / "exports"
    cli(copy, "init")
    assert "seed = 7" in cli(copy, "import", "export", out).stdout
    assert "Nothing changed" in cli(copy, "import", "export", out).stdout
    for command in ("claims", "agreement"):
        assert json.loads(cli(copy, command, "--json").stdout) == json.loads(
            cli(source.folder, command, "--json").stdout
        )
    with Study(copy) as restored:
        assert (restored.margin, restored.config.audit.overlap, restored.rubrics) == (0.1, 0.5, source.rubrics)
        assert restored.responses.retired_ids() == {"old"}
        assert restored.responses.pairs() == source.responses.pairs()
    cli(copy, "export", "--real-names")
    for name in ("responses.jsonl", "labels.csv", "audit.jsonl", "history.jsonl", "verdicts.jsonl", "rubrics.json"):
        assert (copy / "exports" / name).read_bytes() == (out / name).read_bytes()


def test_a_refused_restore_leaves_the_study_as_it_was(source, tmp_path):
    out = source.folder / "exports"
    assert "already has" in cli(source.folder, "import", "export", out, expect=2).stderr
    with new_study(tmp_path / "copy") as copy:
        add_response(copy, "other", "Something else")
        assert "is taken" in cli(copy.folder, "import", "export", out, expect=2).stderr
        assert (list(copy.responses.results()), history(copy)) == (["other"], [])
        assert contents(copy.folder)["study.toml"] == b'name = "test"\n'
        (out / "audit.jsonl").write_text("")
        assert "audit.jsonl has been altered" in cli(copy.folder, "import", "export", out, expect=2).stderr
