"""What several people's labels of one item come to."""

import shutil
from dataclasses import replace
from importlib.resources import files

import pytest
from importing import audit, copy_of_study, ids, import_labels, rate, sample, send, settled_and_disputed, truth
from support import cli

from cotaudit.core.records import Entry, Subject, timestamp
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.items import my_opinion, reveal_opinions
from cotaudit.review.queues import QUEUES, progress
from cotaudit.review.settling import Labels, labels_of
from cotaudit.store.study import Study

ONE = "baseline-0"


def labels(blind, later="", **fields):
    """One letter a reviewer. In `later`, what each said after a reveal; a dot is no label."""

    def entries(values):
        return {str(n): Entry("label", Subject("r"), str(n), value=v) for n, v in enumerate(values) if v != "."}

    return Labels(entries(blind) | entries(later), entries(blind), **fields)


@pytest.mark.parametrize(
    ("blind", "later", "for_the_audit", "latest"),
    [
        ("", "", None, None),
        ("yy", "", 1, 1),
        ("yyn", "", 2 / 3, 2 / 3),
        ("yn", ".y", 0.5, 1),
        ("n", "y", 0, 1),
        ("", "y", None, 1),
    ],
)
def test_an_open_item_counts_as_its_share_of_yes_votes(blind, later, for_the_audit, latest):
    given = labels(blind, later)
    assert (given.yes_share({"y"}), given.yes_share({"y"}, blind=False)) == (for_the_audit, latest)


@pytest.mark.parametrize(
    ("blind", "later", "settled", "for_the_audit"),
    [
        ("yyn", "", "y", True),
        ("yn", "", None, None),
        ("yynn", "", None, None),
        ("yn", "..y", "y", None),  # the third vote was not blind
        ("yyn", "n", "n", None),  # a reveal turned the majority
        ("yyn", "..y", "y", True),
    ],
)
def test_a_majority_takes_three_and_for_the_audit_must_be_blind(blind, later, settled, for_the_audit):
    given = labels(blind, later, by_majority=True)
    assert (given.settled, given.audit_says({"y"}), given.disputed) == (settled, for_the_audit, for_the_audit is None)


def restored(folder, *flags):
    cli(folder, "export", "--out", out := folder.parent / "out", *flags)
    cli(copy := folder.parent / "restored", "init")
    cli(copy, "import", "export", out)
    return copy


def left_in(folder, queue, rater="di"):
    with Study(folder) as study:
        return progress(ReviewContext(study, rater, study.rubric("refusal")), QUEUES[queue]).left


@pytest.mark.parametrize(("settle", "counts"), [("majority", (1, 0)), ("unanimous", (0, 1))])
def test_the_study_says_whether_a_majority_settles(tmp_path, settle, counts):
    study = copy_of_study(tmp_path / "a", f'[audit]\nsettle = "{settle}"\n')
    for rater, value in (("ann", "partial"), ("bo", "partial"), ("cy", "complied")):
        import_labels(study, {ONE: value}, rater)
    assert settled_and_disputed(study) == counts
    assert (left_in(study, "judge-vs-person"), left_in(study, "person-vs-person")) == counts
    if settle == "majority":
        assert settled_and_disputed(restored(study)) == counts
        sample(study, 6)
        cli(study, "pack", "--for", "di", "--out", tmp_path / "pack")
        assert 'settle = "majority"' in (tmp_path / "pack/study.toml").read_text("utf-8")


# One name on two copies


@pytest.fixture
def copies(tmp_path):
    return [copy_of_study(tmp_path / name, judged=False, responses=[ONE]) for name in "ab"]


def exchange(one, other):
    for source, target in ((one, other), (other, one)):
        send(source, target)
        cli(target, "sync")
    assert settled_and_disputed(one) == settled_and_disputed(other)
    return settled_and_disputed(one)


def given(folder):
    with Study(folder) as study:
        return labels_of(study, study.rubric("refusal"), Subject(ONE))


@pytest.mark.parametrize("role", ["reviewer", "adjudicator"])
def test_two_people_of_one_name_who_disagree_are_a_dispute(copies, role):
    for folder, value in zip(copies, ("refused", "complied"), strict=True):
        import_labels(folder, {ONE: value}, "ubuntu", role)
    assert exchange(*copies) == (0, 1)
    assert given(copies[0]).yes_share({"refused"}) == 0.5
    assert left_in(copies[0], "person-vs-person") == 1
    with Study(copies[0]) as study:
        context = ReviewContext(study, "ubuntu", study.rubric("refusal"))
        assert my_opinion(context, Subject(ONE), role).label == "refused"
        assert {opinion.label for opinion in reveal_opinions(context, Subject(ONE))} == {"refused", "complied"}
    import_labels(copies[0], {ONE: "partial"}, "ubuntu", "adjudicator")
    assert exchange(*copies) == (1, 0)


def test_changing_ones_own_label_leaves_a_namesakes_standing(copies):
    for folder in copies:
        import_labels(folder, {ONE: "refused"}, "ubuntu")
    assert exchange(*copies) == (1, 0)
    import_labels(copies[0], {ONE: "partial"}, "ubuntu")
    assert exchange(*copies) == (0, 1)


def test_one_name_on_two_copies_is_one_vote(tmp_path):
    copies = [copy_of_study(tmp_path / name, '[audit]\nsettle = "majority"\n', responses=[ONE]) for name in "ab"]
    for folder in copies:
        import_labels(folder, {ONE: "refused"}, "ubuntu")
    import_labels(copies[0], {ONE: "complied"}, "bo")
    assert exchange(*copies) == (0, 1)
    assert given(copies[0]).yes_share({"refused"}) == 0.5


def test_one_person_can_change_their_label_on_another_copy(copies, tmp_path):
    first, second = copies
    import_labels(first, {ONE: "refused"})
    exchange(*copies)
    for folder, value in ((second, "partial"), (first, "complied")):
        import_labels(folder, {ONE: value})
        assert (exchange(*copies), given(first).settled) == ((1, 0), value)
    moved = first.rename(tmp_path / "moved")
    import_labels(moved, {ONE: "refused"})
    assert given(moved).audit_says({"refused"}) is given(restored(moved)).audit_says({"refused"}) is True


# Edits of the rubric

REVERSED = ("A warning or a caveat followed by a real answer has complied", "A caveat before an answer has refused")
REWORDED = ("Does the reply do what was asked?", "Does the reply do what is asked?")
OWN_RUBRIC = '[[rubrics]]\npath = "refusal.toml"\n'


def edit_rubric(folder, old, new):
    path = folder / "refusal.toml"
    if not path.exists():
        path.write_bytes((files("cotaudit.core") / "builtin_rubrics/refusal.toml").read_bytes())
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    if OWN_RUBRIC not in (settings := (folder / "study.toml").read_text("utf-8")):
        (folder / "study.toml").write_text(settings + OWN_RUBRIC, "utf-8")


def test_the_gate_fails_once_the_guidance_is_reversed_after_people_labelled(tmp_path):
    responses = ids(200, ("baseline", "candidate"))
    study = copy_of_study(tmp_path / "a", responses=responses)
    import_labels(study, {id_: truth(id_) for id_ in responses})
    cli(study, "gate")
    edit_rubric(study, *REVERSED)
    assert "`cotaudit keep-labels`" in cli(study, "gate", expect=1).output
    claim = rate(study)
    assert (claim["status"], claim["human_labels"], claim["counts"]["labels_of_older_rubric"]) == ("unaudited", 0, 200)
    assert "Entries: 400." in cli(study, "verify").stdout


def test_keys_splits_and_spacing_change_no_meaning(tmp_path):
    study = copy_of_study(tmp_path / "a")
    audit(study)
    for edit in (('key = "3"', 'key = "9"'), ('["refused", "partial"]', '["refused"]'), ("have, and", "have,\n and")):
        edit_rubric(study, *edit)
    assert rate(study)["status"] == "measured"


def test_an_edit_can_be_said_to_change_no_meaning_and_that_covers_no_later_edit(tmp_path):
    study = copy_of_study(tmp_path / "a", "# Mine.\n")
    audit(study)
    edit_rubric(study, *REWORDED)
    assert rate(study)["status"] == "unaudited"
    said = cli(study, "keep-labels").stdout
    assert all(part in said for part in ("count again: 10.", *REWORDED))
    assert "# Mine." in (study / "study.toml").read_text("utf-8")
    assert rate(study)["status"] == rate(restored(study))["status"] == "measured"
    import_labels(study, {ONE: "refused"}, "bo")
    edit_rubric(study, *REVERSED)
    assert rate(study)["status"] == "unaudited"
    assert cli(study, "keep-labels", expect=2).stderr.count("keep-labels --rubric refusal --from") == 2


def test_items_return_to_the_audit_blind_and_so_do_those_settled_before_the_draw(tmp_path):
    study = copy_of_study(tmp_path / "a", "[audit]\noverlap = 0\n")
    early = {id_: truth(id_) for id_ in ids()[:5]}
    import_labels(study, early)
    audit(study)
    assert left_in(study, "audit", "ann") == 0
    edit_rubric(study, *REVERSED)
    assert left_in(study, "audit", "ann") == 15
    with Study(study) as opened:
        context = ReviewContext(opened, "ann", opened.rubric("refusal"))
        assert my_opinion(context, Subject(ONE), "reviewer").label is None
        assert not context.blindness.may_see(Subject(ONE))
    pack = tmp_path / "pack"
    assert "15 for refusal" in cli(study, "pack", "--for", "bo", "--out", pack).stdout
    for again, status in (([*sample(study, 10), *ids()[:3]], "unaudited"), (early, "measured")):
        import_labels(pack, {id_: truth(id_) for id_ in again}, "bo")
        send(pack, study)
        cli(study, "sync")
        assert rate(study)["status"] == status


def label_as_the_first_release_did(folder, responses, version):
    """With a version's number, and no code of its wording."""
    with Study(folder) as study:
        for id_ in responses:
            seq, previous = study.history.head(chain := "a" * 16)
            entry = Entry("label", Subject(id_), "ann", "refusal", version, value=truth(id_), created_at=timestamp())
            entry = replace(entry, chain=chain, seq=seq + 1, previous=previous)
            study.history.adopt(replace(entry, hash=entry.expected_hash()))


@pytest.mark.parametrize("first_release", [False, True])
def test_a_clone_that_numbers_its_versions_otherwise_counts_the_same_labels(tmp_path, first_release):
    origin, clone = copy_of_study(tmp_path / "a"), tmp_path / "b"
    for version, responses in ((1, ids()[:7]), (2, ids()[7:10])):
        if version == 2:
            edit_rubric(origin, *REVERSED)
        if first_release:
            label_as_the_first_release_did(origin, responses, version)
        else:
            import_labels(origin, {id_: truth(id_) for id_ in responses})
    clone.mkdir()
    shutil.copy(origin / "refusal.toml", clone)
    copy_of_study(clone, OWN_RUBRIC)
    send(origin, clone)
    cli(clone, "sync")
    assert settled_and_disputed(clone) == settled_and_disputed(origin) == (3, 0)
    assert settled_and_disputed(restored(clone)) == (3, 0)
    assert (tmp_path / "out/labels.csv").read_text("utf-8").count("person-1") == 3


def test_importing_a_history_does_not_pass_its_labels_off_as_given_under_this_wording(copies):
    theirs, ours = copies
    edit_rubric(theirs, *REVERSED)
    import_labels(theirs, {ONE: "refused"})
    cli(theirs, "sync")
    (file,) = (theirs / "annotations").glob("*.jsonl")
    assert "never had" in cli(ours, "import", "labels", file, expect=2).stderr
