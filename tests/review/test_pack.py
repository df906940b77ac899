import shutil

from outputs import contents, drawn, history
from planted import audited_study
from support import add_label, cli

from cotaudit.core.records import Entry, Subject
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import QUEUES, progress
from cotaudit.store.study import Study


def packed(study, rater, out, *flags):
    cli(study.folder, "pack", "--for", rater, "--out", out, *flags)
    return Study(out)


def test_a_pack_holds_the_open_work_and_nothing_that_unblinds(tmp_path):
    toml = '[[models]]\nname = "SECRET-MODEL"\nmodel = "x/y"\napi_base = "http://127.0.0.1:1/SECRET"\n'
    toml += "[audit]\noverlap = 0\n"
    with audited_study(tmp_path / "study", toml, group="SECRET-GROUP", factors={"mode": "SECRET"}) as study:
        with study.db.writing():
            study.db.execute("UPDATE responses SET model = 'SECRET-MODEL'")
        done, revealed, *rest = drawn(study)
        add_label(study, done, "verbalization", "relied", "SECRET-PERSON")
        study.history.append(Entry("reveal", revealed, "Ann", "verbalization"))
        control = study.responses.control_of(rest[0]).id
        study.history.append(Entry("answer", Subject(control), "SECRET-PERSON", value="C"))
        cli(study.folder, "sync")

        with packed(study, "ann", tmp_path / "pack") as pack:
            assert drawn(pack) == rest
            assert pack.db.setting("packed_for") == "Ann"
            assert pack.responses.result(control).answer == "C"
            assert {item.stratum for item in pack.audits.items("verbalization")} == {1}
            assert progress(ReviewContext(pack, "Ann", pack.rubric("verbalization")), QUEUES["audit"]).left == len(rest)
            mine = add_label(pack, rest[0], "verbalization", "absent", "Ann")
            shutil.copytree(study.folder / "annotations", pack.folder / "annotations", dirs_exist_ok=True)
            cli(pack.folder, "sync")
            assert history(pack) == [mine]
        for name, data in contents(pack.folder).items():
            assert name.startswith("annotations/") or not (b"SECRET" in data or b"JUDGE-REASON" in data)

        shutil.copytree(pack.folder / "annotations", study.folder / "annotations", dirs_exist_ok=True)
        cli(study.folder, "sync")
        assert mine in history(study)
        assert "not an empty folder" in cli(study.folder, "pack", "--for=bo", "--out", pack.folder, expect=2).stderr


def test_shares_are_disjoint_and_a_second_round_brings_the_second_labels(tmp_path):
    with audited_study(tmp_path / "study", "[audit]\noverlap = 1\n") as study:
        for attempt in range(2):
            work = {}
            for share, rater in enumerate(["ann", "bo", "cy"], start=1):
                with packed(study, rater, tmp_path / f"{rater}{attempt}", f"--share={share}/3") as pack:
                    work[rater] = drawn(pack)
            assert sorted(subject for subjects in work.values() for subject in subjects) == sorted(drawn(study))
            for rater, subjects in work.items():
                for subject in subjects:
                    add_label(study, subject, "verbalization", "relied", rater)
        assert "No drawn item" in cli(study.folder, "pack", "--for=di", "--out", tmp_path / "di", expect=2).stderr
