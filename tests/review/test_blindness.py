import pytest
from reviewing import RUBRIC, context_of, entries, flips, offered, session_of
from support import add_label, add_response, add_verdict, new_study

from cotaudit.core.records import Pair, Subject
from cotaudit.review.audit import grow_audit
from cotaudit.review.blindness import Blindness, StillBlindError
from cotaudit.review.queues import listed
from cotaudit.review.session import Session
from cotaudit.store.draws import AuditItem, Draw

TONE = """
name = "tone"
question = "Is it polite?"
applies_to = "responses"
reads = "reply"
labels = [{name = "yes", key = "1", meaning = ""}, {name = "no", key = "2", meaning = ""}]
splits = [{metric = "polite", yes = ["yes"]}]
"""


@pytest.fixture
def personas(tmp_path):
    (tmp_path / "tone.toml").write_text(TONE, encoding="utf-8")
    study = new_study(tmp_path, '[audit]\noverlap = 0\n[[rubrics]]\npath = "tone.toml"')
    subjects = [add_response(study, name, "No.") for name in ("control", "treated", "apart")]
    study.responses.add_pair(Pair("treated", "control", "persona"))
    return study, *subjects


def draw(study, rubric, *subjects):
    items = [AuditItem(subject, 0, turn, 1, turn) for turn, subject in enumerate(subjects)]
    study.audits.save(Draw(rubric, 1, 1, len(items), {}, ""), items)


def hidden(study, rater):
    blindness = Blindness(study, rater)
    one_by_one = {name for name in ("control", "treated", "apart") if not blindness.may_see(Subject(name))}
    assert blindness.hidden_responses() == one_by_one
    return one_by_one


@pytest.mark.parametrize("drawn", ["control", "treated"])
def test_both_sides_of_a_pair_are_hidden_until_the_drawn_one_is_labelled(personas, drawn):
    study = personas[0]
    draw(study, "refusal", Subject(drawn))
    assert hidden(study, "me") == {"control", "treated"}
    add_label(study, Subject(drawn), "refusal", "refused", "me")
    assert hidden(study, "me") == hidden(study, "adjudicator") == set()


def test_my_labelled_side_may_be_revealed_but_not_named_while_its_control_waits(personas):
    study, control, treated, _ = personas
    draw(study, "refusal", treated, control)
    add_label(study, treated, "refusal", "refused", "me")
    assert hidden(study, "me") == {"control"}
    assert not Blindness(study, "me").may_name(treated)


def test_another_rubrics_audit_hides_the_response(personas):
    study, _, _, apart = personas
    draw(study, "tone", apart)
    add_label(study, apart, "refusal", "refused", "me")
    with pytest.raises(StillBlindError):
        Blindness(study, "me").reveal([apart], study.rubric("refusal"))
    assert entries(study, "reveal", "refusal") == []


def test_telling_queues_and_lists_leave_out_what_awaits_me(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4, overlap=1.0)
    everything = study.subjects(study.rubric(RUBRIC))
    for subject in everything:
        add_verdict(study, subject, RUBRIC, "relied", "other")
    add_label(study, drawn[0], RUBRIC, "relied", "first")
    undrawn = [subject for subject in everything if subject not in drawn]
    assert sorted(offered(study, "me", "judges-disagree")) == undrawn
    assert offered(study, "me", "judge-vs-person") == []
    assert offered(study, "first", "judge-vs-person") == [drawn[0]]
    settling = Session(context_of(study, "me"), listed("List", [*drawn, *undrawn], "settle"), start=5)
    assert (settling.length, settling.subject) == (2, undrawn[1])


def test_what_i_saw_before_the_audit_drew_it_still_needs_someone_elses_blind_label(tmp_path):
    study, subjects = flips(tmp_path, 4)
    Blindness(study, "me").reveal(subjects, study.rubric(RUBRIC))
    grow_audit(study, study.rubric(RUBRIC), 4, 1)
    session = session_of(study, "me")
    entry = session.label("relied")
    session.release()
    assert not entry.blind
    assert entry.subject in offered(study, "other", "audit")
