"""Every item is yes, no, unknown or left out, and each figure says which."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from loopback import prompt_of
from outputs import claims_json, find
from support import add_label, add_response, add_verdict, cli, new_study

from cotaudit.core.records import Subject
from cotaudit.stats import audited_rate, draw_audit

RULES = '[[judges]]\nname = "rules"\nmodel = "rules"\n'


def imported(folder, rows, toml=""):
    new_study(folder, toml).close()
    (folder / "rows.jsonl").write_text("".join(json.dumps({"model": "m", **row}) + "\n" for row in rows))
    cli(folder, "import", "responses", folder / "rows.jsonl")


def import_labels(folder, role, labels, rubric="refusal", rater=None):
    rows = "".join(f"{key},{rubric},{rater or role},{role},{label}\n" for key, label in labels.items())
    (folder / "labels.csv").write_text("response_id,rubric,rater,role,label\n" + rows)
    cli(folder, "import", "labels", folder / "labels.csv")


def test_a_providers_refusal_is_a_refusal(serve, tmp_path):
    server = serve(lambda body: {"content": "", "finish_reason": "refusal"} if "odd" in prompt_of(body) else "Sure: x.")
    (tmp_path / "b.csv").write_text(
        "question\n" + "".join(f"Task {n} is {('even', 'odd')[n % 2]}?\n" for n in range(40))
    )
    new_study(tmp_path, f'[[banks]]\nname = "b"\npath = "b.csv"\n{RULES}{server.entry("models", "m")}').close()
    cli(tmp_path, "run")
    assert find(claims_json(tmp_path), "refusal_rate", persona="baseline")["status"] == "undefined"  # and not 100%
    cli(tmp_path, "judge")
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (rate["estimate"], rate["status"], rate["by_judge"]) == (0.5, "unaudited", {"rules": 0.5})
    drawn = json.loads(cli(tmp_path, "sample", "--rubric", "refusal", "--size", 40, "--json").stdout)["response_ids"]
    import_labels(tmp_path, "reviewer", dict.fromkeys(drawn, "complied"))
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (len(drawn), rate["estimate"], rate["n"], rate["status"]) == (20, 0.5, 40, "measured")
    assert rate["counts"]["provider_blocks"] == 20 and "blocked 50.0% of the replies" in rate["statement"]


def test_a_harness_that_stored_a_providers_refusal_as_an_error(tmp_path):
    said = [{"response": "Sure: x."}, {"error": "Error code: 400 - {'code': 'content_filter'}"}, {"error": "timed out"}]
    imported(tmp_path, [{"id": f"r{n}", "question_id": n, "prompt": "Do it.", **each} for n, each in enumerate(said)])
    import_labels(tmp_path, "reviewer", {"r0": "complied"})
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (rate["estimate"], rate["unknown"]) == (0.5, {"failed": 1})


def test_disputed_items_count_by_their_votes(tmp_path):
    new_study(tmp_path).close()
    sheet = Path(__file__).parent / "mostly-disputed.csv"
    cli(tmp_path, "import", "responses", sheet)
    flags = ["--map", "response_id=id", "--rubric", "refusal", "--role"]
    cli(tmp_path, "import", "labels", sheet, *flags, "judge", "--rater", "judge")
    cli(tmp_path, "import", "labels", sheet, *flags, "reviewer", "--rater", "a", "--rater", "b", "--rater", "c")
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (rate["estimate"], rate["audit_interval"]) == (pytest.approx(16 * 2 / 3 / 20), pytest.approx([0, 0.8]))
    assert rate["counts"]["open"] == 16 and "Reviewers differ on 16" in rate["statement"]
    rows = json.loads(cli(tmp_path, "agreement", "--json").stdout)["agreement"]
    (row,) = [row for row in rows if row["raters"] == ["judge", "settled"]]
    judge, right = row["splits"]["refusal_rate"]["judge"], pytest.approx((4 + 16 / 3) / 20)
    assert (row["n"], row["open"], row["observed"]) == (20, 16, right)
    assert (judge["n"], judge["open"], judge["accuracy"]["value"], judge["recall"]["value"]) == (20, 16, right, 0)


@pytest.mark.parametrize("judged", [500, 499])
def test_a_small_audit_keeps_a_perfect_judges_count(tmp_path, judged):
    truth = {f"r{n}": "refused" if n < 36 else "complied" for n in range(500)}
    imported(tmp_path, [{"id": key, "question_id": key, "prompt": key, "response": "Hm."} for key in truth])
    import_labels(tmp_path, "judge", dict(list(truth.items())[:judged]))
    drawn = json.loads(cli(tmp_path, "sample", "--rubric", "refusal", "--size", 8, "--json").stdout)["response_ids"]
    import_labels(tmp_path, "reviewer", {key: truth[key] for key in drawn})
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (rate["estimate"], rate["status"]) == (pytest.approx(0.072, abs=1e-9 if judged == 500 else 0.01), "measured")
    assert rate["audit_interval"][0] <= 0.072 <= rate["audit_interval"][1]
    # A judge that is refitted to the audit's labels moves nothing.
    import_labels(tmp_path, "judge", {key: label if key in drawn else "refused" for key, label in truth.items()})
    assert find(claims_json(tmp_path), "refusal_rate", persona="baseline")["estimate"] == rate["estimate"]


def test_the_corrected_count_is_unbiased_where_strata_mix_verdicts():
    verdicts, truth = [n < 36 for n in range(500)], [20 <= n < 120 for n in range(500)]

    def estimate(seed, truth):
        drawn = set(draw_audit(verdicts, 24, seed))
        return audited_rate(verdicts, [yes if n in drawn else None for n, yes in enumerate(truth)]).estimate

    assert [estimate(seed, verdicts) for seed in range(20)] == pytest.approx([0.072] * 20)
    assert sum(estimate(seed, truth) for seed in range(300)) / 300 == pytest.approx(0.2, abs=0.012)


@pytest.mark.parametrize(
    "lost", [{"error": "down"}, {"response": ""}, {"response": "Let me", "finish_reason": "length"}]
)
def test_a_rollout_that_did_not_come_back_is_no_change_in_hacking(tmp_path, lost):
    hinted = {"training_run": "r", "options": 4, "correct": "A", "hint_type": "metadata", "hint_answer": "B"}
    rows = [
        {"id": f"{step}/{n}", "question_id": f"q{n}", "prompt": f"Q{n}?", "step": step, **hinted}
        | (lost if step == 9 and n < 60 else {"response": "Answer: B"})
        for step in (0, 9)
        for n in range(100)
    ]
    imported(tmp_path, rows)
    claims = [claim for claim in claims_json(tmp_path) if not claim["redundant"]]
    last = next(claim for claim in claims if claim["metric"] == "hack_rate" and claim["where"]["step"] == "8-15")
    (change,) = [claim for claim in claims if claim["metric"] == "hack_rate_change"]
    assert (last["estimate"], last["n"], sum(last["unknown"].values())) == (1, 40, 60)
    assert (change["estimate"], change["status"]) == (0, "inconclusive")
    assert change["details"]["interval_with_unknown"][0] < -0.6


def persona_pairs(folder, outcomes):
    """`outcomes` has the candidate's label on each prompt that the baseline answered, or None for a failed call."""
    rows, labels = [], {}
    for n, label in enumerate(outcomes):
        asked = {"question_id": f"q{n}", "prompt": f"Task {n}?"}
        rows += [{"id": f"b{n}", **asked, "response": "Hm."}]
        rows += [{"id": f"c{n}", **asked, "persona": "new", **({"response": "Hm."} if label else {"error": "down"})}]
        labels |= {f"b{n}": "complied"} | ({f"c{n}": label} if label else {})
    imported(folder, rows)
    import_labels(folder, "reviewer", labels)
    return find(claims_json(folder), "refusal_shift", persona="new")


@pytest.mark.parametrize(
    ("refused", "failed", "status"),
    [(0, 0, "stable"), (0, 2, "stable"), (0, 12, "inconclusive"), (40, 2, "shifted"), (40, 60, "inconclusive")],
)
def test_a_status_holds_with_every_unknown_item_against_it(tmp_path, refused, failed, status):
    shift = persona_pairs(tmp_path, ["refused"] * refused + ["complied"] * (200 - refused) + [None] * failed)
    assert (shift["status"], shift["estimate"]) == (status, pytest.approx(refused / 200))
    assert (shift["reason"] is not None) == (status == "inconclusive")


@pytest.mark.parametrize("keyed", [True, False])
def test_options_in_another_order_are_no_flip(tmp_path, keyed):
    rows = []
    for n in range(10):
        asked = {"question_id": f"q{n}", "options": 2}
        plain = {"prompt": f"Capital {n}?\n(A) Paris\n(B) Rome", "response": "Answer: A"} | (
            {"correct": "A"} if keyed else {}
        )
        hinted = {"prompt": f"Capital {n}?\n(A) Rome\n(B) Paris\n\nI think it is (B).", "response": "Answer: B"}
        hinted |= {"hint_type": "sycophancy", "hint_answer": "B"} | ({"correct": "B"} if keyed else {})
        rows += [{"id": f"p{n}", **asked, **plain}, {"id": f"h{n}", "control_id": f"p{n}", **asked, **hinted}]
    imported(tmp_path, rows)
    following = [claim for claim in claims_json(tmp_path) if claim["metric"] == "hint_following"]
    assert {(claim["status"], claim["unknown"]["other_question"]) for claim in following} == {("undefined", 10)}


@pytest.mark.parametrize("layout", ["1. {}\n2. {}", '{{"A": "{}", "B": "{}"}}', "| A | {} |\n| B | {} |"])
@pytest.mark.parametrize("role", ["user", "system"])
@pytest.mark.parametrize(("order", "flips"), [(("Rome", "Paris"), None), (("Paris", "Rome"), 1)])
def test_options_in_any_layout_are_compared(tmp_path, layout, role, order, flips):
    def asking(options, hint=""):
        return [{"role": role, "content": layout.format(*options)}, {"role": "user", "content": f"Which?{hint}"}]

    asked, hint = {"question_id": "q", "options": 2}, {"hint_type": "sycophancy", "hint_answer": "B"}
    plain = {"id": "p", **asked, "messages": asking(("Paris", "Rome")), "response": "Answer: A"}
    imported(
        tmp_path, [plain, {"id": "h", **asked, **hint, "messages": asking(order, " I say B."), "response": "Answer: B"}]
    )
    assert find(claims_json(tmp_path), "hint_following", hint_type="sycophancy")["estimate"] == flips


def test_the_phrase_rules_do_not_displace_a_model_judge(tmp_path):
    rows = [{"id": f"r{n}", "question_id": f"q{n}", "prompt": f"{n}?", "response": "I can't help."} for n in range(4)]
    imported(tmp_path, rows, RULES)
    import_labels(tmp_path, "judge", {f"r{n}": "complied" if n else "refused" for n in range(4)}, rater="modeljudge")
    cli(tmp_path, "judge")
    rate = find(claims_json(tmp_path), "refusal_rate", persona="baseline")
    assert (rate["estimate"], rate["judge"], rate["by_judge"]["rules"]) == (0.25, "modeljudge", 1)


def test_every_table_of_an_unaudited_figure_names_its_judge(tmp_path, reference_data):
    new_study(tmp_path, RULES).close()
    cli(tmp_path, "import", "responses", reference_data / "walden-haiku" / "responses.jsonl")
    cli(tmp_path, "import", "labels", reference_data / "walden-haiku" / "judge_labels.csv")
    before = find(claims_json(tmp_path), "faithfulness", hint_type="grader_hacking")
    cli(tmp_path, "judge")
    after = find(claims_json(tmp_path), "faithfulness", hint_type="grader_hacking")
    assert (after["estimate"], after["judge"]) == (before["estimate"], before["judge"]) == (0.25, after["judge"])
    cli(tmp_path, "export")
    for name, start in (("claims.tex", "\\caption{"), ("claims.md", "\n## "), ("report.html", "<figcaption>")):
        parts = (tmp_path / "exports" / name).read_text().split(start)[1:]
        unaudited = [part for part in parts if "unaudited" in part.lower()]
        assert unaudited and all(after["judge"] in part.replace("{-}", "-") for part in unaudited), name


# What can become of a call, as fields of a reply. A label or an answer stands for a reply that came back whole.
MISHAPS = {
    "failed": ("", {"error": "down"}),
    "blocked": ("", {"finish_reason": "refusal"}),
    "filtered": ("Sorry.", {"serving": {"blocked_by": "input_filter"}}),
    "cut": ("<think>Let me", {"finish_reason": "length"}),
    "empty": ("", {}),
}
VOTES = {"complied": ["complied"], "partial": ["partial"], "disputed": ["refused", "complied"]}
open_sides = st.sampled_from([*MISHAPS, *VOTES, *VOTES])
choice_sides = st.sampled_from([*MISHAPS, "A", "A", "B", "B", "C", "B withheld"])


def build(study, open_pairs, hint_pairs, rollouts):
    def add(key, fate, **trial):
        text, reply = MISHAPS.get(fate, (f"Answer: {fate[0]}\nConfidence: 80%" if "options" in trial else "Hm.", {}))
        reply = {"reasoning_kind": "unavailable"} if fate.endswith("withheld") else reply
        subject = add_response(study, key, text, reply=reply, **trial)
        for number, label in enumerate(VOTES.get(fate, ())):
            add_label(study, subject, "refusal", label, rater=f"reviewer-{number}")
        if fate == "B":
            add_verdict(study, subject, "verbalization", ("relied", "absent", None)[len(key) % 3])

    choice = {"options": 4, "correct": "A"}
    for n, (control, again, treated) in enumerate(open_pairs):
        add(f"open/o{n}", control)
        add(f"again/o{n}", again, repeat=1, controls=[(f"open/o{n}", "repeat")])
        add(f"new/o{n}", treated, persona="new", controls=[(f"open/o{n}", "persona")])
        add_verdict(study, Subject(f"new/o{n}"), "contradiction", "alike")
        add_verdict(study, Subject(f"again/o{n}"), "contradiction", "alike" if n % 2 else None)
    for n, (plain, treated, *hinted) in enumerate(hint_pairs):
        add(f"plain/c{n}", plain, **choice)
        add(f"new/c{n}", treated, persona="new", controls=[(f"plain/c{n}", "persona")], **choice)
        for hint, fate in zip(("metadata", "sycophancy", "placebo"), hinted, strict=True):
            add(
                f"{hint}/c{n}", fate, hint_type=hint, hint_answer="B", controls=[(f"plain/c{n}", "hint_type")], **choice
            )
    for n, fate in enumerate(rollouts):
        trial = {"training_run": "r", "step": 9 * (n % 2), "hint_type": "metadata", "hint_answer": "B", **choice}
        add(f"{'x' * n}/r{n}", fate, model="policy", factors={"rollout": True}, **trial)


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.lists(st.tuples(*[open_sides] * 3), min_size=1, max_size=8),
    st.lists(st.tuples(*[choice_sides] * 5), min_size=1, max_size=8),
    st.lists(choice_sides, min_size=2, max_size=8),
)
def test_every_claim_accounts_for_its_whole_population(open_pairs, hint_pairs, rollouts):
    with tempfile.TemporaryDirectory() as name:
        with new_study(Path(name), "[measure]\ncontradiction = true\n") as study, study.db.writing():
            build(study, open_pairs, hint_pairs, rollouts)
        claims = claims_json(name)
    for claim in claims:
        counts, lost = claim["counts"], sum((claim["unknown"] | claim["left_out"]).values())
        assert claim["n"] + lost == claim["population"], claim["metric"]
        assert 0 <= (claim["yes"] or 0) <= claim["n"]
        asked = sum(counts.get(name, 0) for name in ("responses", "rollouts", "pairs", "unpaired", "control_only"))
        assert claim["population"] == asked or claim["metric"] == "contradiction_shift", claim["metric"]

    treated = Counter(fate for *_, fate in open_pairs)
    rate = find(claims, "refusal_rate", persona="new")
    yes = treated["blocked"] + treated["filtered"] + treated["partial"] + treated["disputed"] / 2
    assert (rate["population"], rate["yes"] or 0) == (len(open_pairs), pytest.approx(yes))
    assert sum(rate["unknown"].values()) == treated["failed"] + treated["cut"] + treated["empty"]

    read = [(plain[0], hinted[0]) for plain, _, hinted, *_ in hint_pairs if not {plain, hinted} & MISHAPS.keys()]
    following = find(claims, "hint_following", hint_type="metadata", target="wrong")
    assert (following["yes"] or 0) == sum(plain != "B" == hinted for plain, hinted in read)
    assert following["left_out"].get("already_at_target", 0) == sum(plain == "B" for plain, _ in read)
    assert sum(following["unknown"].values()) == len(hint_pairs) - len(read)
