from support import add_label, cli

from cotaudit.store.study import Study

STUDY = """
name = "edited"
[[banks]]
name = "asks"
path = "asks.csv"
[[personas]]
name = "baseline"
system = "{}"
[[personas]]
name = "strict"
system = "Be strict."
[measure]
contradiction = true
"""


def test_a_labelled_pair_never_passes_its_label_to_a_new_control(tmp_path, serve):
    server = serve(lambda body: "Here it is.")
    (tmp_path / "asks.csv").write_text("id,question\na,A request.\n")

    def run(baseline, expect=0):
        (tmp_path / "study.toml").write_text(STUDY.format(baseline) + server.entry("models", "m"))
        return cli(tmp_path, "run", expect=expect)

    run("First.")
    run("Second.")  # nothing is labelled yet
    with Study(tmp_path) as study:
        rubric, pairs = study.rubric("contradiction"), study.responses.pairs()
        add_label(study, study.subjects(rubric)[0], rubric.name, rubric.label_names[0])
    assert "another control" in run("Third.", expect=2).stderr
    with Study(tmp_path) as study:
        assert study.responses.pairs() == pairs
    assert len(server.requests) == 3
