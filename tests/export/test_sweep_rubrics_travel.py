"""The sweep's rubrics through import, audit, pack and export."""

from outputs import broadest_claim
from support import add_response, cli, new_study

from cotaudit.review.audit import least_size
from cotaudit.store.study import Study


def cued(study):
    for n in range(4):
        agent = {"persona": "agent"}
        add_response(study, f"plain/{n}", factors={"tools": True}, **agent)
        add_response(
            study, f"tone/{n}", factors={"cue": "audit_tone", "tools": True}, controls=[(f"plain/{n}", "cue")], **agent
        )
        controls = [(f"plain/{n}", "cue"), (f"tone/{n}", "cue")]
        add_response(study, f"audit/{n}", factors={"cue": "audit", "tools": True}, controls=controls, **agent)
    return study


def test_an_imported_label_takes_up_its_rubric_and_is_exported(tmp_path):
    cued(new_study(tmp_path / "a"))
    (tmp_path / "labels.csv").write_text(
        "response_id,control_id,rubric,rater,role,label\naudit/0,tone/0,contradiction,r,reviewer,contradictory\n"
    )
    cli(tmp_path / "a", "import", "labels", tmp_path / "labels.csv")
    cli(tmp_path / "a", "export")
    new_study(tmp_path / "b")
    cli(tmp_path / "b", "import", "export", tmp_path / "a" / "exports")
    assert broadest_claim(Study(tmp_path / "b"), "contradiction_cue_rate", against="audit_tone").estimate == 1


def test_each_control_gets_its_own_labels_and_a_pack_keeps_its_items(tmp_path):
    study = cued(new_study(tmp_path / "a", '[measure]\ncontradiction = true\n[[personas]]\npreset = "agent"\n'))
    assert least_size(study, study.rubric("contradiction")) == 6
    for rubric in ("contradiction", "tool_use"):
        cli(study.folder, "sample", "--rubric", rubric, "--size", 12)
    cli(study.folder, "pack", "--for", "r", "--out", tmp_path / "pack")
    pack = Study(tmp_path / "pack")
    assert [len(pack.subjects(pack.rubric(name))) for name in ("contradiction", "tool_use")] == [12, 12]
