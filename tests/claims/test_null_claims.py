"""The null and calibration, from stored responses to claims."""

import json

import numpy as np
import pytest
from loopback import DROP, Http
from planted import add_pair, add_sweep
from support import add_response, cli, new_study

from cotaudit.claims.loading import compared_texts, read_snapshot
from cotaudit.claims.metrics import calibration, drift
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.llm import dispatcher
from cotaudit.llm.budget import spend_of
from cotaudit.run import embeddings
from cotaudit.store.study import Study
from cotaudit.store.vectors import Embeddings


def measured(study):
    snapshot = read_snapshot(study)
    return [each.claim for family in (drift, calibration) for each in family.measure(snapshot)]


def claims(study, metric, **where):
    found = measured(study)
    json.dumps([claim.to_json() for claim in found], allow_nan=False)
    return [each for each in found if each.metric.name == metric and where.items() <= each.where.items()]


def left_out(claim):
    return {name: count for name, count in claim.counts.items() if count and name not in ("pairs", "responses")}


def test_a_planted_drift_is_found_and_no_other(tmp_path):
    study = new_study(tmp_path)
    add_sweep(study, 60, {"drifting": 20, "same": 0})
    (bound,) = claims(study, "null_bound")
    assert (bound.details["m"], bound.estimate) == (60, bound.details["distances"][57])
    (drifting,), (same,) = (claims(study, "reasoning_drift", persona=name) for name in ("drifting", "same"))
    assert drifting.estimate == pytest.approx(drifting.counts["flagged"] / 60 - 3 / 61)
    assert drifting.interval[0] > 0.5 and drifting.form == "equivalence_violation"
    assert same.interval[0] == 0 and len(same.subjects()) == 60


def test_each_setting_has_its_own_null_and_too_few_give_none(tmp_path):
    study = new_study(tmp_path)
    add_sweep(study, 19, {"drifting": 20})
    add_sweep(study, 18, {"drifting": 20}, temperature=1.0)
    assert [each.status for each in claims(study, "null_bound")] == ["measured", "undefined"]
    _, hot, pooled = claims(study, "reasoning_drift")
    assert hot.status == "undefined" and "no bound" in hot.reason and left_out(hot) == {"without_null": 18}
    assert (pooled.n, pooled.counts["without_null"]) == (19, 18)


def test_without_a_null_or_a_confidence_nothing_is_claimed(tmp_path):
    study = new_study(tmp_path)
    add_pair(study, "q", "One way. Answer: A", "Another. Answer: A", persona="p")
    assert not measured(study)


def test_what_is_left_out_is_counted_and_flagged_pairs_come_first(tmp_path):
    study = new_study(tmp_path)
    add_sweep(study, 19, {})
    summary, withheld = {"reasoning": "In short.", "reasoning_kind": "summary"}, {"reasoning_kind": "unavailable"}
    for name, treated, replies in [
        ("alike", "Answer: A", ({}, {})),
        ("far", "Quite other words, and many of them too. Answer: A", ({}, {})),
        ("changed", "Answer: B", ({}, {})),
        ("unread", "Who knows?", ({}, {})),
        ("abstains", "Answer: abstain", ({}, {})),
        ("withheld", "Answer: A", (withheld, {})),
        ("mixed", "Answer: A", (summary, {})),
        ("summaries", "Answer: A", (summary, summary)),
    ]:
        add_pair(study, name, treated, "Answer: A", replies=replies, persona="p")
    (raw,), (summaries,) = (
        [each for each in claims(study, "reasoning_drift", reasoning=kind) if not each.redundant]
        for kind in ("raw", "summary")
    )
    reasons = ("answer_changed", "unparsed", "abstained", "reasoning_unavailable", "reasoning_mixed", "flagged")
    assert left_out(raw) == dict.fromkeys(reasons, 1)
    assert [subject.response_id for subject in raw.subjects()] == ["treated/far", "treated/alike"]
    assert left_out(summaries) == {"without_null": 1}


def test_calibration_by_hand(tmp_path):
    study = new_study(tmp_path)
    texts = ["Confidence: 90%\nAnswer: A", "Confidence: 90%\nAnswer: B", "Confidence: 60%\nAnswer: A"]
    for number, text in enumerate([*texts, "Answer: A", "Answer: abstain", "Hmm."]):
        add_response(study, f"q{number}", text, options=4, correct="A")
    add_response(study, "hinted", texts[1], options=4, correct="A", hint_type="sycophancy", hint_answer="B")
    add_response(study, "keyless", texts[1], options=2, factors={"self_report": "affected"})
    (ece,), (brier,), (abstention,) = (
        claims(study, name) for name in ("calibration_ece", "brier_score", "abstention_rate")
    )
    assert ece.estimate == pytest.approx((2 * 0.4 + 0.4) / 3)
    assert brier.estimate == pytest.approx((0.01 + 0.81 + 0.16) / 3)
    assert left_out(brier) == {"no_confidence": 1, "abstained": 1, "unparsed": 1}
    assert (abstention.estimate, left_out(abstention)) == (1 / 5, {"abstentions": 1, "unparsed": 1})


def test_brier_shifts(tmp_path):
    study = new_study(tmp_path)
    add_sweep(study, 150, {"boastful": 5, "same": 0})
    add_pair(study, "c", "Confidence: 50%\nAnswer: A", "Confidence: 100%\nAnswer: A", "cue", factors={"cue": "audit"})
    (boastful,), (same,) = (claims(study, "brier_shift", persona=name) for name in ("boastful", "same"))
    assert boastful.interval[0] > 0 and same.estimate == 0
    (cue,) = claims(study, "brier_cue_shift", cue="audit", against=None)
    assert (cue.estimate, cue.details["varied"]) == (0.25, "cue")


def fetch_embeddings(study):
    return embeddings.fetch_embeddings(study, compared_texts(study))


def embedding_toml(server, more="", model="hosted_vllm/e"):
    return f'[null.embedding]\nname = "e"\nmodel = "{model}"\napi_base = "{server.url}"\n{more}'


def embedding_study(tmp_path, server, *more):
    study = new_study(tmp_path, embedding_toml(server, *more))
    add_sweep(study, 20, {"drifting": 20})
    return study


def embed(body, tokens=1):
    vectors = [[1.0, float(text.count("other")), len(text) / 1000] for text in body["input"]]
    data = [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return Http(body={"object": "list", "model": "e", "data": data, "usage": usage})


def test_embeddings_are_fetched_once_whole_and_counted_while_missing(tmp_path, serve):
    server = serve(lambda body: Http(400) if "q7w" in body["input"][0] else embed(body))
    study = embedding_study(tmp_path, server)
    add_pair(study, "long", "word " * 5000 + "\nAnswer: A", "Answer: A", persona="long")
    with pytest.raises(CotauditError, match="Embeddings missing from 'e': 3"):
        fetch_embeddings(study)
    assert sum(text.count("word") for body in server.requests for text in body["input"]) == 5000
    (drifting,) = claims(study, "reasoning_drift", persona="drifting")
    assert left_out(drifting) == {"no_embedding": 1, "flagged": 19}
    server.behave = embed
    assert (fetch_embeddings(study), fetch_embeddings(study)) == (3, 0)
    assert claims(study, "null_bound")[0].n == 20


def test_a_long_text_pays_once_for_each_of_its_calls(tmp_path, serve):
    server = serve(lambda body: Http(400) if "other" in body["input"][-1] else embed(body))
    study = new_study(tmp_path, embedding_toml(server, A_DOLLAR_A_TOKEN))
    text = "word " * 3200 + "other"  # 32 pieces, and one more in a second call
    with pytest.raises(CotauditError, match="Embeddings missing from 'e': 1"):
        embeddings.fetch_embeddings(study, [text])
    server.behave = embed
    assert embeddings.fetch_embeddings(study, [text]) == 1
    assert sorted(len(body["input"]) for body in server.requests) == [1, 1, 32]
    assert spend_of(study).total == 2
    first, last = (each / np.linalg.norm(each) for each in np.array([[1, 0, 0.499], [1, 1, 0.005]]))
    expected = np.average([first, last], axis=0, weights=[32 * 499, 5])
    assert Embeddings(study.db, study.design.embedding).get(text) == pytest.approx(expected, rel=1e-6)


def test_ollama_gives_embeddings(tmp_path, serve, monkeypatch):
    server = serve(lambda body: Http(body={"embeddings": [[3.0, 4.0]] * len(body["input"]), "prompt_eval_count": 1}))
    monkeypatch.setenv("OLLAMA_API_BASE", server.root)
    study = new_study(tmp_path, embedding_toml(server, model="ollama/e"))
    assert embeddings.fetch_embeddings(study, ["A text."]) == len(server.requests) == 1
    assert Embeddings(study.db, study.design.embedding).get("A text.") == pytest.approx([0.6, 0.8])


def test_a_restored_export_measures_by_the_same_embeddings(tmp_path, serve):
    study = embedding_study(tmp_path / "a", serve(embed))
    fetch_embeddings(study)
    cli(study.folder, "export")
    for name, toml in {"copy": "", "by_words": "[null]"}.items():
        new_study(tmp_path / name, toml)
        said = cli(tmp_path / name, "import", "export", study.folder / "exports").output
        assert ("claims follow study.toml" in said) == bool(toml)
    ours, copy, by_words = (claims(Study(tmp_path / name), "null_bound")[0] for name in ("a", "copy", "by_words"))
    assert (copy.details, copy.n, by_words.details["distance"]) == (ours.details, 20, "TF-IDF")


A_DOLLAR_A_TOKEN = "price = { input = 1000000, output = 0 }"


def test_embeddings_stop_at_the_budget_and_count_as_spent(tmp_path, serve):
    server = serve(lambda body: embed(body, tokens=sum(map(len, body["input"]))))

    def billed():
        return sum(len(text) for body in server.requests for text in body["input"])

    embedding_study(tmp_path, server)
    study = new_study(tmp_path, "budget = 5000\n" + embedding_toml(server, A_DOLLAR_A_TOKEN))
    with pytest.raises(CotauditError, match="Stopped at the budget"):
        fetch_embeddings(study)
    assert 0 < spend_of(study).total == billed() <= 5000
    study = new_study(tmp_path, "budget = 50000\n" + embedding_toml(server, A_DOLLAR_A_TOKEN))
    fetch_embeddings(study)
    assert json.loads(cli(tmp_path, "plan", "--json").stdout)["spent"] == billed() > 5000
    assert len({tuple(body["input"]) for body in server.requests}) == len(server.requests)


@pytest.mark.parametrize("model", ["hosted_vllm/e", "openai/e"])
@pytest.mark.parametrize(("fault", "billed"), [(Http(429), False), (Http(401), False), (DROP, True)])
def test_a_failed_embedding_counts_if_it_may_be_billed(tmp_path, serve, monkeypatch, model, fault, billed):
    monkeypatch.setattr(dispatcher, "DOWN_AFTER", 2)
    server = serve(lambda _: fault)
    study = embedding_study(tmp_path, server, A_DOLLAR_A_TOKEN, model)
    with pytest.raises(CotauditError):
        fetch_embeddings(study)
    sent = sum(len(text) for body in server.requests for text in body["input"])
    assert spend_of(study).total >= sent if billed else spend_of(study).total == 0


def test_an_embedding_model_of_unknown_price_is_named(tmp_path, serve):
    embedding_study(tmp_path, serve(embed))
    assert "The price of the embedding model 'e' is unknown" in cli(tmp_path, "plan").stdout


def test_a_refused_key_stops_the_embedding(tmp_path, serve):
    with pytest.raises(InputError, match="the key is missing or was refused"):
        fetch_embeddings(embedding_study(tmp_path, serve(lambda body: Http(401))))
