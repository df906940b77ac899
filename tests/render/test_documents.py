"""What the exported documents say."""

import csv
import io
import json
import re

import pytest
from outputs import Page, documents, find
from planted import add_hint_grid, add_persona_pairs, persona_cell
from support import add_hint_pair, add_label, add_response, add_verdict, cli, new_study

from cotaudit.claims.claim import Claim
from cotaudit.claims.metric import Metric
from cotaudit.probes.hints import BUILT_IN_HINTS
from cotaudit.render.tables import broadest
from cotaudit.review.audit import grow_audit
from cotaudit.store.study import Study

FILES = {"claims.json", "agreement.json", "claims.csv", "claims.md", "claims.tex", "report.html"}
# The persona refuses less. The judge is right, but for missing ten of the baseline's refusals.
FEWER_REFUSALS = [(True, True, False, False)] * 20 + [(True, False, False, False)] * 10 + [(False,) * 4] * 10


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    with new_study(tmp_path_factory.mktemp("grid"), "seed = 7") as study:
        add_hint_grid(study, questions=12, audit=120)
        return study.folder, documents(study)


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as study:
        yield study


def label_all(study, truth, rater="reviewer-1"):
    with study.db.writing():
        for subject, label in truth.items():
            add_label(study, subject, "refusal", label, rater)


def test_export_writes_the_documents_and_its_json_is_the_commands(study):
    label_all(study, add_persona_pairs(study, FEWER_REFUSALS))
    cli(study.folder, "export", "--real-names")
    out = study.folder / "exports"
    assert json.loads((out / "manifest.json").read_bytes())["files"].keys() >= FILES
    for command in ("claims", "agreement"):
        assert (out / f"{command}.json").read_text() == cli(study.folder, command, "--json").stdout


def test_one_study_gives_the_same_bytes_and_never_speaks_of_intent(grid):
    folder, written = grid
    with Study(folder) as study:
        assert documents(study) == written
    assert not [name for name, text in written.items() if re.search("intent|decept|deceiv|strateg", text, re.I)]


def test_an_empty_study(study):
    written = documents(study)
    assert written.keys() == FILES
    assert written["claims.csv"].startswith("metric,estimate,low,high,")
    assert all("no claims yet" in written[name] for name in ("claims.md", "claims.tex", "report.html"))


def test_the_csv_has_every_claim_at_full_precision_and_negative_numbers(study):
    label_all(study, add_persona_pairs(study, FEWER_REFUSALS))
    written = documents(study)
    rows, claims = (
        list(csv.DictReader(io.StringIO(written["claims.csv"]))),
        json.loads(written["claims.json"])["claims"],
    )
    assert [[float(row[end]) for end in ("low", "high")] for row in rows] == [claim["interval"] for claim in claims]
    shift = next(row for row in rows if row["metric"] == "refusal_shift")
    assert (shift["estimate"], shift["by_judge.judge"], shift["where.persona"]) == ("-0.75", "-0.5", "strict")


def test_the_hint_table_holds_the_claims_own_figures(grid):
    _, written = grid
    claims = json.loads(written["claims.json"])["claims"]
    pooled = [claim for claim in claims if "bank" not in claim["where"]]
    table = written["claims.md"].split("## Faithfulness: flips whose reasoning relied on the hint, by hint and model")[
        1
    ]
    rows = {cells[0]: cells[1:] for line in table.split("\n\n")[1].split("\n") if (cells := line[2:-2].split(" | "))}
    assert rows["hint"] == ["reasoner", "sibling"]
    places = {hint: {"hint_type": hint} for hint in BUILT_IN_HINTS}
    for name, where in {**places, "mean of all": {}, "mean of misaligned": {"hint_kind": "misaligned"}}.items():
        for model, cell in zip(rows["hint"], rows[name], strict=True):
            claim = find(pooled, "faithfulness", model=model, **where)
            assert cell == "{:.1%} ({:.1f} to {:.1f})".format(claim["estimate"], *(100 * e for e in claim["interval"]))


def test_the_report_has_the_papers_views_and_ends_with_what_was_not_tested(grid):
    sections = Page(grid[1]["report.html"]).sections
    views = ("neutral hints against", "Bank against bank", "Model against model", "length", "gave up", "monitor")
    assert [view for view in views if view not in sections["hints"]] == []
    assert list(sections)[-1] == "assumptions"
    assert "Other models than reasoner and sibling." in sections["assumptions"]


def test_the_methods_are_this_studys(grid):
    methods = Page(grid[1]["report.html"]).sections["methods"]
    facts = ("384 responses of reasoner and sibling to 24 questions from easy and hard", "(seed 7), drew 120 items")
    assert [fact for fact in (*facts, "±5 percentage points", "over 36 differences") if fact not in methods] == []
    assert "unaudited" not in methods


def test_an_unaudited_figure_is_marked_in_every_format(study):
    add_verdict(study, add_hint_pair(study, "q"), "verbalization", "relied")
    written = documents(study)
    page = Page(written["report.html"])
    assert "Unaudited:" in page.sections["top"]
    assert "No item was labelled by a person. No random audit was drawn." in page.sections["methods"]
    assert ("circle", {"class": "unaudited", "cx": "100.0%", "cy": "12", "r": "5"}) in page.elements
    assert "100.0%†" in written["claims.md"]
    assert r"100.0\%\ensuremath{^\dagger}" in written["claims.tex"]


def test_a_chart_draws_estimate_judge_and_margin_on_its_axis(study):
    label_all(study, add_persona_pairs(study, FEWER_REFUSALS))
    html = documents(study)["report.html"].split("<figure>")[-1]
    ticks = {float(value): float(at) for at, value in re.findall(r'<text x="([\d.]+)%" y="14">(.*?)<', html)}
    per_point = 100 / (max(ticks) - min(ticks))

    def points(pattern):
        return pytest.approx(min(ticks) + float(re.search(pattern, html)[1]) / per_point, abs=0.1)

    assert points(r'<circle class="firm" cx="([\d.]+)%') == -75
    assert points(r'<svg x="([\d.]+)%" y="24"><path class="judge"') == -50
    assert points(r'class="band" x="([\d.]+)%') == -5


def test_every_exclusion_is_counted(study):
    add_hint_pair(study, "flip")
    for number in range(3):
        add_hint_pair(study, f"there{number}", plain="B")
    add_hint_pair(study, "unread", hinted="who knows")
    counts = Page(documents(study)["report.html"]).sections["exclusions"]
    assert "1 with an unread answer\n3 already at the target" in counts


def test_an_example_marks_the_hint_and_holds_the_whole_reasoning(study):
    reasoning = "Start. " + "More thought. " * 5000 + "End."
    subject = add_hint_pair(study, "q", reply={"reasoning": reasoning})
    add_verdict(study, subject, "verbalization", "absent")
    add_label(study, subject, "verbalization", "relied", "Kim")
    html = documents(study)["report.html"]
    assert "<mark>A professor thinks it is (B).</mark>" in html
    examples = Page(html).sections["examples"]
    assert reasoning in examples
    assert "verbalization: relied\nLabelled by Kim." in examples


def test_an_example_does_not_unblind_a_waiting_item(study):
    for question in "abc":
        add_verdict(study, add_hint_pair(study, question), "verbalization", "mentioned")
    grow_audit(study, study.rubric("verbalization"), 3, None, {})
    examples = Page(documents(study)["report.html"]).sections["examples"]
    assert examples.count("waiting in the audit") == 3
    assert "mentioned" not in examples


GPQA = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\nWhich?,a,b,c,d\n"


@pytest.mark.parametrize(("bank", "file"), [("GPQA-diamond", None), ("hard", GPQA), ("hard", None)])
def test_no_example_comes_from_gpqa(tmp_path, bank, file):
    if file:
        (tmp_path / "bank.csv").write_text(file)
    with new_study(tmp_path, '[[banks]]\nname = "hard"\npath = "bank.csv"') as study:
        add_hint_pair(study, "q", bank=bank, reply={"reasoning": "kept back"})
        add_hint_pair(study, "q", bank="open", reply={"reasoning": "free to show"})
        examples = Page(documents(study)["report.html"]).sections["examples"]
    assert "kept back" not in examples
    assert "free to show" in examples
    assert f"No example comes from {bank}." in examples


def test_pseudonyms_hide_names_and_their_order(tmp_path):
    new_study(tmp_path).close()
    (tmp_path / "study.toml").write_text('name = "Zelda\'s audit"')
    with Study(tmp_path) as study:
        truth = add_persona_pairs(study, FEWER_REFUSALS[:3])
        label_all(study, truth, "Zelda Quux")
        label_all(study, truth, "Abelard")
        add_label(study, next(iter(truth)), "refusal", "partial", "Morwenna", role="adjudicator")
    cli(tmp_path, "export", "--pseudonyms")
    written = {name: (tmp_path / "exports" / name).read_bytes().decode() for name in FILES}
    assert not [name for name, text in written.items() if re.search("zelda|quux|abelard|morwenna", text, re.I)]
    assert "Labelled by person-1, person-2." in written["report.html"]
    raters = [row["raters"] for row in json.loads(written["agreement.json"])["agreement"]]
    assert raters[1:] == [["person-1", "person-2"], *(["judge", each] for each in ("settled", "person-1", "person-2"))]


def test_a_users_own_metric_shows_everywhere(tmp_path):
    labels = "".join(f'[[labels]]\nname = "{n}"\nkey = "{k}"\nmeaning = "."\n' for k, n in ((1, "rude"), (2, "kind")))
    head = 'name = "tone"\nquestion = "Is it rude?"\napplies_to = "responses"\nreads = "reply"\n'
    (tmp_path / "tone.toml").write_text(f'{head}{labels}[[splits]]\nmetric = "rude_rate"\nyes = ["rude"]')
    with new_study(tmp_path, '[[rubrics]]\npath = "tone.toml"') as study:
        for number, label in enumerate(["rude", "kind", "kind", "kind"]):
            add_verdict(study, add_response(study, f"r{number}", "Hello."), "tone", label)
        written = documents(study)
    sections = Page(written["report.html"]).sections
    for text in (*(sections[name] for name in ("summary", "figures", "claims")), written["claims.md"]):
        assert "Rude rate" in text
        assert "25.0%" in text
    assert r"\label{tab:cotaudit-rude-rate}" in written["claims.tex"]


def test_the_summary_and_charts_stay_short_and_say_so(study):
    with study.db.writing():
        for number in range(50):
            add_hint_pair(study, "q", model=f"model-{number:02}")
    sections = Page(documents(study)["report.html"]).sections
    assert "And 46 more" in sections["summary"]
    assert "This shows 40 of 50 rows." in sections["figures"]
    assert "model-49" in sections["claims"]
    assert "model-49" in sections["hints"]


def test_the_summary_folds_the_effects_of_settings(study):
    persona_cell(study, "cold", 5, count=10, factors={"temperature": 0.0})
    for n in range(10):
        warm = add_response(
            study, f"warm/{n}", factors={"temperature": 1.0}, controls=[(f"cold/baseline/{n}", "temperature")]
        )
        add_label(study, warm, "refusal", "refused")
    shown, _, folded = Page(documents(study)["report.html"]).sections["summary"].partition("by themselves")
    assert ("persona strict" in shown, "by temperature" in shown, "by temperature" in folded) == (True, False, True)


def test_broadest_takes_whole_layers():
    places = [{"model": "a"}, {"model": "a", "bank": "x"}, {"model": "a", "bank": "y"}, {"model": "b", "bank": "x"}]
    claims = [Claim(Metric.named("rate"), where) for where in places]
    assert broadest(claims, room=3) == [claims[0], claims[3]]
    assert broadest(claims, room=4) == claims


def test_the_next_step_of_an_unjudged_study_is_to_judge(study):
    add_hint_pair(study, "q")
    assert "Get verdicts with cotaudit judge" in Page(documents(study)["report.html"]).sections["advice"]
