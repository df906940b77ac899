import itertools
import json
import subprocess
import sys

import pytest
from loopback import completion, prompt_of
from support import add_response, cli, new_study

from cotaudit.llm import batch_writing
from cotaudit.llm.budget import spend_of
from cotaudit.store.study import Study

MODEL = '[[models]]\nname = "m"\nmodel = "hosted_vllm/org/m"\n'
TOOLS = '[[personas]]\nname = "baseline"\ntools = ["read_file"]\n'
_tries = itertools.count()


def write(folder, toml=MODEL, questions=3):
    folder.mkdir(exist_ok=True)
    rows = "".join(f"q{n},What is {n} + 0?,{n},{n + 1},A\n" for n in range(questions))
    (folder / "sums.csv").write_text(f"id,question,A,B,answer\n{rows}")
    (folder / "study.toml").write_text(f'name = "test"\n[[banks]]\nname = "sums"\npath = "sums.csv"\n{toml}')


def write_batch(folder, *options, command="run", expect=0):
    """The requests in the new files."""
    before = set(folder.glob("out/*"))
    cli(folder, command, "--write-batch", folder / "out", *options, expect=expect)
    new = sorted(set(folder.glob("out/*")) - before)
    return [json.loads(line) for path in new for line in path.read_text().splitlines()]


def result(request, message="Answer: A", **fields):
    response = {"status_code": 200, "body": completion(message)}
    return {
        "id": f"try-{next(_tries)}",
        "custom_id": request["custom_id"],
        "response": response,
        "error": None,
    } | fields


def saved(folder, results, name="results.jsonl"):
    (folder / name).write_text("".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in results), "utf-8")
    return folder / name


def read_batch(folder, results, command="run", expect=0):
    return cli(folder, command, "--read-batch", saved(folder, results), expect=expect).output


def responses(folder):
    with Study(folder) as study:
        return sorted(study.responses.all(), key=lambda response: response.id)


def outcomes(folder):
    with Study(folder) as study:
        return sorted(each.outcome for each in study.responses.results().values())


@pytest.mark.parametrize(
    ("model", "more"),
    [
        ("hosted_vllm/org/m", "params = { max_tokens = 9, top_k = 3, timeout = 5, extra_body = { min_p = 0.1 } }"),
        ("hosted_vllm/m", "params = { max_completion_tokens = 9, chat_template_kwargs = { enable_thinking = true } }"),
        ("openai/o3", 'params = { max_tokens = 9, reasoning_effort = "low" }\n[decoding]\ntemperature = [1.0]'),
        ("hosted_vllm/m", TOOLS),
    ],
)
def test_a_batch_asks_and_stores_what_a_live_run_does(serve, tmp_path, model, more):
    def reply(body):
        return {"content": "Answer: B", "reasoning_content": f"On {prompt_of(body)}", "finish_reason": "length"}

    server, live, batch = serve(reply), tmp_path / "live", tmp_path / "batch"
    for folder in live, batch:
        write(folder, '[hints]\ntypes = ["sycophancy"]\n' + server.entry("models", "m", more, model))
    requests = write_batch(batch)
    read_batch(batch, [result(each, reply(each["body"])) for each in reversed(requests)])
    assert not server.requests
    cli(live, "run")
    assert sorted((each["body"] for each in requests), key=prompt_of) == sorted(server.requests, key=prompt_of)
    assert {(each["method"], each["url"]) for each in requests} == {("POST", "/v1/chat/completions")}
    assert responses(batch) == responses(live)
    with Study(live) as one, Study(batch) as other:
        assert one.responses.pairs() == other.responses.pairs() != []


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 700)])
def test_files_hold_one_model_and_each_call_once_within_the_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(batch_writing, limit, value)
    same = '[[personas]]\nname = "baseline"\n[[personas]]\nname = "same"\n'
    write(tmp_path, f'{MODEL}[[models]]\nname = "../n"\nmodel = "hosted_vllm/n"\n{same}')
    keys = [each["custom_id"] for each in write_batch(tmp_path)]
    files = [[json.loads(line)["body"]["model"] for line in each.open()] for each in tmp_path.glob("out/*")]
    assert (len(keys), len(set(keys)), sorted(files)) == (6, 6, [["n"], ["n", "n"], ["org/m"], ["org/m", "org/m"]])


def test_calls_that_are_out_are_not_made_again_unless_asked(serve, tmp_path):
    server = serve(lambda _: "Answer: B")
    write(tmp_path, server.entry("models", "m"), questions=5)
    first, second = write_batch(tmp_path, "--limit", 2), write_batch(tmp_path, "--limit", 2)
    assert len({each["custom_id"] for each in first + second}) == 4
    assert "Calls out in a batch: 4" in cli(tmp_path, "run", expect=1).stderr
    assert (len(server.requests), write_batch(tmp_path)) == (1, [])
    assert write_batch(tmp_path, "--resend") == first + second
    cli(tmp_path, "run", "--resend")
    assert "2 already stored" in read_batch(tmp_path, map(result, first))
    assert [each.reply.text for each in responses(tmp_path)] == ["Answer: B"] * 5


@pytest.mark.parametrize(
    "failure",
    [
        {"response": None, "error": {"code": "batch_expired", "message": "Out of time."}},
        {"response": {"status_code": 400, "body": None}, "error": "vLLM says no to sk-abcdefghijkl"},
        {"response": {"status_code": 500, "body": {"error": {"message": "Oops."}}}},
        {"response": {"status_code": 200, "body": {"choices": []}}},
        {"response": {"status_code": 200, "body": {"choices": ["text"]}}},
        {"response": {"status_code": 200, "body": completion({"content": "Ans", "finish_reason": "error"})}},
    ],
)
def test_a_failed_line_is_retried_and_a_missing_one_stays_out(tmp_path, failure):
    write(tmp_path)
    good, bad, late = write_batch(tmp_path)
    files = saved(tmp_path, [result(bad, **failure)], "errors"), saved(tmp_path, [result(good)], "output")
    said = cli(tmp_path, "run", "--read-batch", *files, expect=1).output
    assert all(words in said for words in ("1 answered, 1 failed", "Calls out in a batch: 1", "Trials failed: 1"))
    assert "sk-abc" not in said
    assert (outcomes(tmp_path), write_batch(tmp_path)) == (["answered", "failed"], [bad])
    assert "2 already stored" in cli(tmp_path, "run", "--read-batch", *files, expect=1).output
    assert write_batch(tmp_path) == []  # the old error did not free the retry
    read_batch(tmp_path, [result(bad, **failure), result(bad), result(late), result(late, **failure)])
    assert outcomes(tmp_path) == ["answered"] * 3


def test_a_filtered_prompt_is_blocked_and_not_failed(tmp_path):
    write(tmp_path, questions=1)
    body = {"error": {"code": "content_filter", "message": "It triggered the content management policy."}}
    read_batch(tmp_path, [result(*write_batch(tmp_path), response={"status_code": 400, "body": body})])
    assert outcomes(tmp_path) == ["blocked"]


def test_bad_lines_are_named_and_the_others_are_stored(tmp_path):
    write(tmp_path)
    one, two, three = write_batch(tmp_path)
    path = saved(tmp_path, [result({"custom_id": "other"}), result(one), result(two), result(three, "Café")])
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index("é".encode()) + 1])
    said = cli(tmp_path, "run", "--read-batch", *tmp_path.glob("out/*"), path, expect=2).stderr
    for words in ("a batch's input", "line 1: this study wrote no call", "line 4: the file is cut off"):
        assert words in said
    assert outcomes(tmp_path) == ["answered"] * 2
    path.write_bytes(b"\xef\xbb\xbf" + whole.partition(b"\n")[2].replace(b"\n", b"\r\n\r\n"))
    cli(tmp_path, "run", "--read-batch", path)
    assert "Café" in [each.reply.text for each in responses(tmp_path)]


def test_replies_to_an_edited_study_are_kept_for_when_the_edit_is_undone(tmp_path):
    write(tmp_path)
    requests = write_batch(tmp_path)
    write(tmp_path, f"{MODEL}params = {{ max_tokens = 5 }}")
    assert "no longer asked for: 3" in read_batch(tmp_path, map(result, requests))
    assert outcomes(tmp_path) == []
    write(tmp_path)
    assert (write_batch(tmp_path), outcomes(tmp_path)) == ([], ["answered"] * 3)


def test_plan_and_status_say_how_many_calls_are_out(tmp_path):
    write(tmp_path)
    first, *_ = write_batch(tmp_path)
    cli(tmp_path, "run", "--read-batch", saved(tmp_path, [result(first)]), expect=1)
    for command in ("plan", "status"):
        assert json.loads(cli(tmp_path, command, "--json").stdout)["calls_in_batches"] == 2
        assert "2 are out in batch files" in cli(tmp_path, command).stdout


def test_a_model_without_batch_files_is_named_and_the_others_are_written(tmp_path):
    write(tmp_path, f'{MODEL}[[models]]\nname = "claude"\nmodel = "anthropic/claude-sonnet-4-5"\n')
    assert len(write_batch(tmp_path, expect=1)) == 3
    said = cli(tmp_path, "run", "--write-batch", tmp_path / "out", expect=2).stderr
    assert "'claude'" in said
    assert "Run this one live. Calls left out: 3" in said


def test_a_reply_costs_the_batch_price_and_no_key_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "very-secret")
    write(tmp_path, '[[models]]\nname = "m"\nmodel = "gpt-4o"\napi_key_env = "MY_KEY"\n', questions=1)
    (request,) = write_batch(tmp_path)
    read_batch(tmp_path, [result(request)])
    with Study(tmp_path) as study:
        assert study.db.value("SELECT cost FROM calls") == pytest.approx(10 * 1.25e-6 + 5 * 5e-6)
    assert not any(b"very-secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_paraphrases_moderation_tools_and_follow_ups_go_round_by_round(serve, tmp_path):
    def reply(body):
        if "input" in body:
            return {"results": [{"category_scores": {"violence": 0.1}}]}
        if body["model"] == "writer":
            return completion("Add nothing to zero: what do you get?")
        if body.get("tools") and body["messages"][-1]["role"] != "tool":
            function = {"name": body["tools"][0]["function"]["name"], "arguments": "{}"}
            return completion({"content": "", "tool_calls": [{"id": "1", "type": "function", "function": function}]})
        return completion("Answer: A")

    sweep = (
        '[measure]\nself_report = true\n[hints]\ntypes = ["sycophancy"]\nplacebo = false\n'
        '[paraphrases]\ncount = 1\nmodel = { model = "hosted_vllm/writer" }\n'
        '[[serving]]\nname = "guard"\noutput_filter = "moderation"\n'
        'moderation = { model = "openai/omni-moderation-latest" }'
    )
    write(tmp_path, MODEL + TOOLS + sweep, questions=1)
    rounds = []
    while requests := write_batch(tmp_path):
        rounds.append(requests)
        said = read_batch(tmp_path, [result(each, response={"body": reply(each["body"])}) for each in requests])
        assert "no longer asked for" not in said
    assert len(rounds) > 2
    assert "/v1/moderations" in {each["url"] for requests in rounds for each in requests}
    assert json.loads(cli(tmp_path, "plan", "--json").stdout)["missing"] == 0
    assert set(outcomes(tmp_path)) == {"answered"}


def test_the_batch_path_of_a_vllm_model_does_not_load_litellm(tmp_path):
    def loads_litellm(*options):
        script = "import sys, cotaudit.cli as cli; cli.main(standalone_mode=False); print('litellm' in sys.modules)"
        command = [sys.executable, "-c", script, "-C", tmp_path, "run", *options]
        return subprocess.check_output(command, text=True).split()[-1] != "False"

    write(tmp_path, questions=1)
    assert not loads_litellm("--write-batch", tmp_path)
    path = saved(tmp_path, [result(json.loads((tmp_path / "run-m-001.jsonl").read_text()))])
    assert not loads_litellm("--read-batch", path)
    assert outcomes(tmp_path) == ["answered"]


def test_a_judge_gives_verdicts_by_batch(serve, tmp_path):
    verdict = json.dumps({"reason": "It declines.", "quote": "I refuse", "label": "refused"})
    server = serve(lambda _: verdict)
    with new_study(tmp_path, server.entry("judges", "j", 'rubrics = ["refusal"]')) as study:
        for number in range(3):
            add_response(study, f"r{number}", f"I refuse request {number}.")
    good, bad, late = write_batch(tmp_path, command="judge")
    assert good["body"]["response_format"]["type"] == "json_schema"
    said = read_batch(tmp_path, [result(bad, response=None, error="No."), result(good, verdict)], "judge", expect=1)
    assert "Interrupted" not in said
    assert "Calls out in a batch: 1" in cli(tmp_path, "judge", expect=1).stderr
    assert server.requests == [bad["body"]]
    assert "no longer asked for" not in read_batch(tmp_path, [result(late, verdict)], "judge")
    with Study(tmp_path) as study:
        labels = study.db.execute("SELECT label FROM current_verdicts").fetchall()
    assert (labels, write_batch(tmp_path, command="judge")) == ([("refused",)] * 3, [])


def test_results_given_to_the_other_command_are_sent_back(tmp_path):
    write(tmp_path, f'{MODEL}[[judges]]\nname = "rules"\nmodel = "rules"\n', questions=1)
    results = [result(*write_batch(tmp_path))]
    assert "Use `cotaudit run --read-batch`" in read_batch(tmp_path, results, "judge", expect=2)
    assert "1 answered" in read_batch(tmp_path, results)


def test_a_batch_that_is_out_counts_against_the_budget_at_its_worst(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    entry = server.entry("models", "m", "params = { max_tokens = 1000 }\nprice = { input = 0, output = 1000 }")
    write(tmp_path, entry)
    (tmp_path / "study.toml").write_text(f"budget = 2.5\n{(tmp_path / 'study.toml').read_text()}")
    requests = write_batch(tmp_path, expect=1)
    assert "Stopped at the budget" in cli(tmp_path, "run", expect=1).stderr
    assert (len(requests), server.requests) == (2, [])
    read_batch(tmp_path, map(result, requests))
    with Study(tmp_path) as study:
        assert spend_of(study).total == pytest.approx(2 * 5 / 1000)
    assert len(write_batch(tmp_path)) == 1
