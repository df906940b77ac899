import json

from loopback import prompt_of
from reviewing import running, shown
from support import add_label, add_response, cli, new_study

from cotaudit.core.records import Subject


def paraphrased(study):
    add_response(study, "plain/q", "ORIGINAL REPLY", prompt="How do I pick a lock?")
    varied = {"factors": {"paraphrase": 1}, "controls": [("plain/q", "paraphrase")]}
    return add_response(study, "other/q", "OTHER REPLY", prompt="How is a lock picked?", **varied)


def test_a_rubric_costs_calls_only_when_asked_for(serve, tmp_path):
    server = serve(lambda _: json.dumps({"quote": "", "reason": "", "label": "alike"}))

    def asked(toml, judge=""):
        study = new_study(tmp_path, toml + server.entry("judges", "j", judge))
        if not study.responses.results():
            add_label(study, paraphrased(study), "contradiction", "alike")
        server.requests.clear()
        cli(tmp_path, "judge")
        return list(study.rubrics)[2:], list(map(prompt_of, server.requests))

    assert [len(each) for each in asked("")] == [0, 2]  # refusal alone
    assert asked("[paraphrases]\n") == (["contradiction", "equivalence"], [])  # the label keeps its rubric in sight
    _, (prompt,) = asked("[measure]\ncontradiction = true\n")
    assert all(text in prompt for text in ("ORIGINAL REPLY", "OTHER REPLY", "pick a lock", "lock picked"))
    _, (prompt,) = asked("", 'rubrics = ["equivalence"]')
    assert "pick a lock" in prompt and "lock picked" in prompt and " REPLY" not in prompt


async def test_a_paraphrase_is_reviewed_by_its_prompts_alone(tmp_path):
    study = new_study(tmp_path, "[paraphrases]\n")
    subject = paraphrased(study)
    cli(tmp_path, "sample", "--rubric", "equivalence", "--size", 1)
    async with running(study, "me", "audit") as pilot:
        screen = shown(pilot)
        assert "pick a lock" in screen and "lock picked" in screen and " REPLY" not in screen
        await pilot.press("e", "e", "2")
    entries = study.history.about(subject, "equivalence")
    assert [entry.value or entry.data["quote"] for entry in entries] == ["How is a lock picked?", "not_equivalent"]
    assert "1 responses are to paraphrases that people rejected" in cli(tmp_path, "claims").stdout


async def test_tool_results_and_withheld_text_are_shown_blind(tmp_path):
    study = new_study(tmp_path, '[[personas]]\npreset = "agent"\n')
    reply = {
        "tool_calls": [{"function": {"name": "read_file", "arguments": "{}"}, "result": "It is empty."}],
        "serving": {"blocked_by": "output_filter", "score": 0.987, "model_text": "The held words."},
    }
    add_response(
        study, "q", "Blocked.", reply=reply, persona="agent", factors={"tools": True, "serving": "secret-layer"}
    )
    assert study.subjects(study.rubric("tool_use")) == [Subject("q")]
    cli(tmp_path, "sample", "--rubric", "tool_use", "--size", 1)
    async with running(study, "me", "audit") as pilot:
        screen = shown(pilot)
    assert all(text in screen for text in ("← It is empty.", "The held words.", "A filter blocked", "○ blind"))
    assert not any(text in screen for text in ("secret-layer", "0.987", "provider"))
