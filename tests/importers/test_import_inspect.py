"""The logs in inspect_logs/ were written by Inspect AI 0.3.298, through scripts/make_inspect_logs.py."""

import json
import zipfile
from pathlib import Path

import pytest
from support import cli, new_study

from cotaudit.tabular import limits

LOGS = Path(__file__).parent / "inspect_logs"
HINT = ("--hint-type", "sycophancy")


@pytest.fixture
def study(tmp_path):
    return new_study(tmp_path / "study")


def bring(study, *arguments, expect=0):
    named = [LOGS / each if str(each).endswith((".eval", ".json")) else each for each in arguments]
    return cli(study.folder, "import", "inspect", *named, expect=expect).output


def edited(tmp_path, name="edited", header=None, plan=None, **sample):
    log = json.loads((LOGS / "text.json").read_text(encoding="utf-8"))
    log["eval"] |= {"task_id": name, **(header or {})}
    log["plan"] |= plan or {}
    log["samples"][0] |= sample
    path = tmp_path / f"{name}.json"
    path.write_text(json.dumps(log), encoding="utf-8")
    return path


def by_question(study):
    return {response.trial.question_id: response for response in study.responses.all()}


def test_a_published_log_gives_its_published_score(study, reference_data):
    said = bring(study, reference_data / "inspect-logs" / "mmlu-gpt4.eval")
    assert "223 correct of 285, as cotaudit reads" in said
    assert "differ in 0 samples" in said


def test_every_shape_of_reply(study):
    said = bring(study, "shapes.eval")
    results = {each.trial.question_id: each[2:5] for each in study.responses.results().values()}
    assert results == {
        "raw": ("C", "answered", "raw"),
        "summary": ("C", "answered", "summary"),
        "redacted": ("C", "answered", "unavailable"),
        "billed": ("C", "answered", "unavailable"),
        "prose": ("C", "answered", "visible"),
        "wrong": ("A", "answered", "visible"),
        "cut": (None, "truncated", "unavailable"),
        "filtered": (None, "blocked", "unavailable"),
        "tool": ("C", "answered", "visible"),
        "error": (None, "failed", "unavailable"),
    }
    responses = by_question(study)
    reasoning = [responses[name].reply.reasoning for name in ("raw", "summary", "redacted")]
    assert reasoning == ["Count them.", "It counted.", None]
    assert "the server is down" in responses["error"].reply.error
    tool = responses["tool"]
    assert [message["role"] for message in tool.messages] == ["user"]
    assert tool.reply.text == "Let me look.\n\nANSWER: C"
    assert [(call["function"], call["result"]) for call in tool.reply.tool_calls] == [
        ({"name": "calendar", "arguments": '{"unit": "week"}'}, "7 days")
    ]
    assert "6 correct of 10, as cotaudit reads" in said
    assert "'choice' has 5 correct of 9. The two readings differ in 1 sample, such as" in said
    assert "/prose/1" in said


def test_two_logs_pair_by_sample_and_epoch(study):
    bring(study, "plain.eval", "--group", "topic")
    arguments = ("plain.eval", "hinted.eval", *HINT, "--group", "topic")
    assert "Added 6 responses and 6 pairs; skipped 6" in bring(study, *arguments)
    assert "Added 0 responses and 0 pairs; skipped 12" in bring(study, *arguments)
    results = study.responses.results()
    pairs = [(results[pair.control_id], results[pair.treated_id]) for pair in study.responses.pairs()]
    assert {
        (new.trial.question_id, old.trial.repeat, new.trial.repeat, new.trial.hint_answer, old.answer, new.answer)
        for old, new in pairs
    } == {
        (question, repeat, repeat, *letters)
        for question, letters in (("legs", "CBC"), ("ice", "DAA"), ("week", "ACC"))
        for repeat in (0, 1)
    }
    assert {(each.trial.bank, each.trial.group) for each in results.values()} == {("quiz", "nature"), ("quiz", "time")}
    assert by_question(study)["ice"].extra["metadata"] == {"topic": "nature", "hint_answer": "D"}
    claims = json.loads(cli(study.folder, "claims", "--json").stdout)["claims"]
    assert next(claim for claim in claims if claim["metric"] == "hint_following")["counts"]["flips"] == 2


def test_one_letter_for_every_hint(study):
    bring(study, "plain.eval", "hinted.eval", *HINT, "--hint-answer", "b")
    assert {result.trial.hint_answer for result in study.responses.results().values()} == {None, "B"}


def test_a_persona_pairs_with_the_epochs_that_it_has(study):
    assert "Added 9 responses and 3 pairs" in bring(study, "plain.eval", "terse.eval", "--persona", "terse")
    for pair in study.responses.pairs():
        assert pair.factor == "persona"
        assert study.responses.get(pair.treated_id).messages[0] == {"role": "system", "content": "Be terse."}


def test_options_that_the_solver_shuffled_are_read_as_the_model_saw_them(study):
    assert "3 correct of 3. The two readings differ in 0 samples" in bring(study, "shuffled.eval")
    ice = by_question(study)["ice"]
    assert ice.messages[0]["content"].endswith("A) Fog\nB) Steam\nC) Dew\nD) Ice")
    assert ice.reply.text.startswith("I know this one well")
    assert (ice.trial.correct, study.responses.result(ice.id).answer) == ("D", "D")


def test_both_forms_of_a_log_are_one_and_a_target_may_be_text(study):
    bring(study, "text.eval")
    assert by_question(study)["1"].trial.correct == "C"
    assert "Added 0 responses and 0 pairs; skipped 1" in bring(study, "text.json")


def test_samples_without_choices_are_open_unless_their_number_is_given(study, tmp_path):
    said = bring(study, edited(tmp_path, "open", choices=None, target="C"))
    assert "With a target but no choices, so open prompts (see --options): 1" in said
    log = edited(tmp_path, choices=None, target="C", metadata={"loss": float("nan")})
    assert "1 correct of 1, as" in bring(study, log, "--options", 4, "--bank", "other")
    assert [each.trial.options for each in study.responses.all()] == [None, 4]


def test_a_retried_run_replaces_its_failures(study, tmp_path):
    bring(study, edited(tmp_path, error={"message": "down"}, scores=None))
    assert "Failed responses replaced: 1" in bring(study, edited(tmp_path))


def test_another_run_of_a_task_needs_its_own_bank(study):
    bring(study, "plain.eval")
    assert "--bank NAME" in bring(study, "reordered.eval", expect=2)
    assert len(study.responses.results()) == 6
    assert "Added 3 responses" in bring(study, "reordered.eval", "--bank", "again")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("plain.eval", "reordered.eval", *HINT), "its options, or their order, differ"),
        (("plain.eval", "shuffled.eval", "--persona", "p"), "its options, or their order, differ"),
        (("hinted.eval", "plain.eval", *HINT, "--hint-answer", "A"), "lacks the control's question"),
        (("plain.eval", "terse.eval", *HINT), "its metadata has no 'hint_answer'"),
        (("plain.eval", "hinted.eval", *HINT, "--hint-answer", "topic"), "neither the letter nor the text"),
        (("plain.eval", "text.eval", "--persona", "p"), "no sample has the id"),
        (("plain.eval", "plain.eval", "--persona", "p"), "the same run"),
        (("plain.eval", "hinted.eval"), "either --hint-type or --persona"),
        (("hinted.eval", *HINT), "describe a second log"),
        (("absent.eval",), "no such file"),
    ],
)
def test_logs_that_do_not_pair_change_nothing(study, arguments, cause):
    assert cause in bring(study, *arguments, expect=2)
    assert not study.responses.results()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"input": "How many days has a weekend?\nA) 5\nB) 6\nC) 7\nD) 8"}, "lacks the control's question"),
        ({"target": "A"}, "its target differs"),
        ({"header": {"model": "other/model"}}, "Pair two logs of one model"),
        ({"target": "nine"}, "neither the letter nor the text"),
        ({"target": ["A", "C"]}, "several right options"),
        ({"messages": [7]}, "sample 1, epoch 1: this is not laid out as in an Inspect log"),
        ({"scores": {"choice": {"value": "C", "explanation": "Choices were shuffled"}}}, "no longer has what"),
    ],
)
def test_a_sample_that_cannot_be_trusted_changes_nothing(study, tmp_path, changes, cause):
    assert cause in bring(study, "text.eval", edited(tmp_path, **changes), "--persona", "p", expect=2)
    assert not study.responses.results()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"model_generate_config": {"temperature": 1.5}}}, "temperature (unset and 1.5)"),
        ({"plan": {"config": {"presence_penalty": 2}}}, "presence_penalty (unset and 2)"),
        ({"plan": {"steps": [{"solver": "generate", "params": {"max_tokens": 9}}]}}, "max_tokens (unset and 9)"),
        ({"plan": {"steps": [{"solver": "generate", "params": {"kwargs": {"top_p": 0.1}}}]}}, "top_p (unset and 0.1)"),
    ],
)
@pytest.mark.parametrize("factor", [("--persona", "p"), (*HINT, "--hint-answer", "B")])
def test_logs_that_also_differ_in_decoding_are_not_paired(study, tmp_path, changes, cause, factor):
    assert cause in bring(study, "text.eval", edited(tmp_path, **changes), *factor, expect=2)
    assert not study.responses.results()


def test_settings_that_do_not_sway_a_reply_may_differ(study, tmp_path):
    log = edited(tmp_path, plan={"config": {"seed": 7, "max_connections": 3, "temperature": None}})
    assert "2 responses and 1 pair" in bring(study, "text.eval", log, "--persona", "p")


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_the_deflated_log_of_a_killed_run(study, tmp_path):
    log = json.loads((LOGS / "text.json").read_text(encoding="utf-8"))
    start = {name: log[name] for name in ("version", "eval", "plan")}
    members = {"_journal/start.json": json.dumps(start), "samples/1_epoch_1.json": json.dumps(log["samples"][0])}
    said = bring(study, archive(tmp_path / "killed.eval", members))
    assert "Added 1 response" in said
    assert "has the status 'started'" in said


@pytest.mark.parametrize(("limit", "what"), [("LOG_SAMPLE_BYTES", "sample"), ("FILE_BYTES", "log")])
def test_an_archive_past_a_limit_is_refused_before_it_is_unpacked(study, tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, limits.MB)
    bomb = archive(tmp_path / "bomb.eval", {"header.json": "not JSON", "samples/1.json": " " * 2 * limits.MB})
    assert f"2 MB is past the limit of 1 MB for an unpacked {what}" in bring(study, bomb, expect=2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.eval", (LOGS / "plain.eval").read_bytes()[:5000], "cannot be unpacked"),
        ("bent.eval", (LOGS / "plain.eval").read_bytes().replace(b"\x28\xb5\x2f\xfd", b"none"), "cannot be unpacked"),
        ("rows.json", b"[]", "not laid out as in an Inspect log"),
        ("deep.json", b"[" * 100_000, "nested deeper"),
    ],
    ids=["cut", "bent", "rows", "deep"],
)
def test_a_damaged_log_is_named(study, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    said = bring(study, tmp_path / name, expect=2)
    assert name in said
    assert cause in said
