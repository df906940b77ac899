"""Reads a study into a snapshot. No other module of claims or of rendering reads the store."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial

from cotaudit.answers.replies import read_reply
from cotaudit.claims.engine import Outdated
from cotaudit.claims.evidence import JudgeInfo, Ratings, Responses
from cotaudit.claims.examples import Examples, examples_of
from cotaudit.claims.null_pairs import compared_pairs, distances_of
from cotaudit.claims.report import Report
from cotaudit.claims.snapshot import FromTexts, Snapshot, collector_paused
from cotaudit.core.factors import DECODING, PARAPHRASE, in_window, level_of
from cotaudit.core.records import Pair, Response, Result, Subject, Trial, message_text
from cotaudit.core.rubrics import EQUIVALENCE, Rubric, judged_cell, label_of_a_block, with_contrasts
from cotaudit.review.audit import Coverage, audit_cell, audit_coverage
from cotaudit.review.settling import Labels, human_labels, older_labels
from cotaudit.store.calls import ignored_settings
from cotaudit.store.populations import rollout_ids
from cotaudit.store.study import Study
from cotaudit.store.vectors import Embeddings
from cotaudit.study.gpqa import gpqa_responses


def read_snapshot(study: Study, *, texts: bool = True) -> Snapshot:
    """Reads in one transaction. Only claims need `texts`, which are slow to read; agreement and status do not."""
    with study.db.reading(), collector_paused():
        pairs = study.responses.pairs()
        responses = _responses(study, pairs)
        return Snapshot(
            study.config,
            study.design,
            study.margin,
            bool(study.packed_for),
            responses,
            len(study.responses.retired_ids()),
            pairs,
            {name: _ratings(study, rubric, responses) for name, rubric in study.rubrics.items()},
            _from_texts(study, responses) if texts else None,
        )


def read_report(
    study: Study, names: Mapping[str, str], caveats: Sequence[str] = (), outdated: Outdated = lambda _: None
) -> Report:
    """`names` has the name to show for each reviewer. `caveats` go before those that the claims call for."""
    with study.db.reading():
        snapshot = read_snapshot(study)
        examples = _examples(study, snapshot, names)
    return Report(snapshot, examples, names, caveats, outdated)


def _responses(study: Study, pairs: list[Pair]) -> Responses:
    asked = study.responses.results()
    return Responses(asked, pairs, _rejected(study, asked), rollout_ids(study.db))


def _paraphrase(trial: Trial) -> Hashable:
    return trial.bank, trial.question_id, trial.factors.get(PARAPHRASE)


def _words(response: Response) -> str:
    return message_text(response.messages[-1])


def _rejected(study: Study, results: Mapping[str, Result]) -> set[str]:
    """The responses to paraphrases that people have settled as not equivalent. A judge alone rejects none."""
    rubric = study.rubrics.get(EQUIVALENCE)
    if rubric is None or rubric.kind.labels != "prompt":
        return set()
    current: dict[Hashable, bool] = {}
    retired: dict[Hashable, set[str]] = {}
    for subject, labels in human_labels(study, rubric).items():
        rejected, labelled = labels.says(rubric.splits[0].yes), study.responses.result(subject.response_id)
        if rejected is None or labelled is None or PARAPHRASE not in labelled.trial.factors:
            continue
        if labelled.id in results:
            current[_paraphrase(labelled.trial)] = rejected
        elif rejected:  # the label holds for as long as the paraphrase keeps its words
            retired.setdefault(_paraphrase(labelled.trial), set()).add(_words(study.responses.get(labelled.id)))
    paraphrased = {key: _paraphrase(each.trial) for key, each in results.items() if PARAPHRASE in each.trial.factors}
    undecided = {key: each for key, each in paraphrased.items() if each in retired and each not in current}
    still = {each for key, each in undecided.items() if _words(study.responses.get(key)) in retired[each]}
    return {key for key, each in paraphrased.items() if current.get(each) or each in still}


def _ratings(study: Study, rubric: Rubric, responses: Responses) -> Ratings:
    usable = responses.asked if rubric.kind.labels == "prompt" else responses.results
    population = study.subjects(rubric)
    subjects = [subject for subject in population if subject.response_id in usable]
    results = [usable[subject.response_id] for subject in subjects]
    cells = responses.cells(results, lambda result: judged_cell(result, rubric))
    if rubric.kind.hinted and responses.rollouts:
        placed = zip(results, cells, strict=True)
        cells = [in_window(cell) if result.id in responses.rollouts else cell for result, cell in placed]
    audit_cells = {subject: audit_cell(cell, rubric) for subject, cell in zip(subjects, cells, strict=True)}
    audit_cells = with_contrasts(audit_cells, rubric, responses.asked, responses.asked_pairs)
    labels = human_labels(study, rubric)
    coverage = audit_coverage(study, rubric, audit_cells, labels)
    current = study.verdicts.current(rubric.name)
    verdicts = {judge: current[judge] for judge in study.judges(rubric) if judge in current}
    return Ratings(
        rubric,
        subjects,
        cells,
        [subject for subject in population if subject.response_id not in usable],
        _blocks(rubric, responses),
        labels,
        under_older_rubric={entry.subject for entry in older_labels(study, rubric)},
        judges={
            each.judge: JudgeInfo(each.definition.get("model"), each.version, each.imported)
            for each in study.verdicts.versions(rubric.name)
            if each.current
        },
        verdicts=verdicts,
        outdated={judge: study.verdicts.outdated(judge, rubric.name) for judge in verdicts},
        guesses=_guesses(study, rubric, list(verdicts), labels, coverage),
        coverage=coverage,
        seeds=[draw.seed for draw in study.audits.draws(rubric.name)],
    )


def _blocks(rubric: Rubric, responses: Responses) -> list[Subject]:
    """The blocked responses that have a label under this rubric without being read."""
    if not label_of_a_block(rubric):
        return []
    blocked = (each for each in responses.results.values() if each.outcome == "blocked")
    return sorted(Subject(each.id) for each in blocked if rubric.kind.covers(each.trial))


def _guesses(
    study: Study, rubric: Rubric, judges: list[str], labels: Mapping[Subject, Labels], coverage: Coverage
) -> dict[Subject, str | None]:
    """The verdicts whose count the audit corrects: for each stratum, those of the first judge that has most.

    Each is taken as it stood before the first label: a judge that was tuned on the audit's labels would seem to need
    no correction.
    """
    guesses: dict[Subject, str | None] = {}
    strata = [stratum for stratum in coverage.strata if stratum[0] in coverage.sample]
    given = (entry for each in labels.values() for entry in (*each.blind.values(), each.ruling))
    first = min((entry.created_at for entry in given if entry and entry.subject in coverage.drawn), default="")
    for judge in judges if first else ():
        if not strata:
            break
        said = study.verdicts.as_first_given(judge, rubric.name, first)
        for stratum in strata:
            if 2 * sum(subject in said for subject in stratum) > len(stratum):
                guesses |= {subject: said.get(subject) for subject in stratum}
        strata = [stratum for stratum in strata if stratum[0] not in guesses]
    return guesses


def _from_texts(study: Study, responses: Responses) -> FromTexts:
    compared, embedding = compared_pairs(responses), study.design.embedding
    vector = Embeddings(study.db, embedding).get if embedding and compared else None
    distances = distances_of(compared, partial(_reasoning, study), vector)
    return FromTexts(compared, distances, ignored_settings(study.db) if _varies_decoding(responses) else {})


def _varies_decoding(responses: Responses) -> bool:
    """If not, no claim is about a decoding setting, and the slow search for ignored settings can be skipped."""
    trials = {id(each.trial.factors): each.trial for each in responses.asked.values()}.values()
    settings = {tuple(level_of(trial, name) for name in DECODING) for trial in trials}
    return len(settings) > 1 or any(pair.factor in DECODING for pair in responses.asked_pairs)


def _reasoning(study: Study, response_id: str) -> str:
    response = study.responses.get(response_id)
    return read_reply(response.reply, response.trial.options).reasoning


def compared_texts(study: Study) -> Iterator[str]:
    """The reasoning on both sides of each pair that gets a distance: the texts that need an embedding."""
    compared = compared_pairs(_responses(study, study.responses.pairs()))
    for response_id in dict.fromkeys(each for pair in compared if not pair.left_out for each in pair.pair[:2]):
        yield _reasoning(study, response_id)


def _examples(study: Study, snapshot: Snapshot, names: Mapping[str, str]) -> Examples:
    def sides(subject: Subject) -> list[Response]:
        return list(filter(None, (study.responses.get(subject.response_id), study.responses.control_of(subject))))

    gpqa = gpqa_responses(study.folder, study.config.banks, study.responses.all())
    queued = {name: {item.subject for item in study.audits.queue(name)} for name in snapshot.ratings}
    return examples_of(snapshot, names, gpqa, queued, sides)
