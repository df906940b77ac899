"""All that trials are planned from: study.toml with the files that it names, the banks, and stored paraphrases."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cotaudit.answers.asked import twin_letters
from cotaudit.answers.replies import unpack
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import InputError
from cotaudit.core.records import Question, Reply, Request, Result, digest, message_text
from cotaudit.core.toml_files import Section, read_text
from cotaudit.llm.dispatcher import Job
from cotaudit.probes.paraphrases import Paraphrases
from cotaudit.probes.probe import with_options
from cotaudit.run.filters import filter_versions
from cotaudit.run.trials import PlannedTrial, plan_trials
from cotaudit.store.study import Study
from cotaudit.study.banks import load_bank
from cotaudit.study.config import ModelEntry

SectionT = TypeVar("SectionT", bound=Section)
_SHAPE_NO_TRIAL = ("name", "budget", "judges", "rubrics", "audit")  # keys of study.toml


class Inputs:
    """Reads those files once. Make another after paraphrases have been written."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.config = config = _with_files(study.config, study.folder)
        self._filter_versions = filter_versions(study.folder, config.serving)
        self.unwritten: dict[str, Job[None]] = {}  # the calls for paraphrases that are still to make, by key
        self._warnings: list[str] = []
        self.banks = {}
        for entry in config.banks:
            bank = load_bank(study.folder / entry.path, seed=config.seed, limit=entry.limit)
            if not entry.ask_again:
                bank = replace(bank, questions=self._as_already_asked(entry.name, bank.questions))
            if paraphrases := config.probe(Paraphrases):
                questions = tuple(paraphrases.completed(each, self._stored_reply) for each in bank.questions)
                bank = replace(bank, questions=questions)
            self.banks[entry.name] = bank

    @property
    def questions(self) -> list[Question]:
        return [question for bank in self.banks.values() for question in bank.questions]

    def trials(self, models: tuple[ModelEntry, ...] | None = None) -> Iterator[PlannedTrial]:
        """A trial whose response was reassigned to it has that response's id. `models` replace the study's."""
        config = self.config if models is None else self.config.model_copy(update={"models": models})
        trials = plan_trials(config, self.banks, self._filter_versions)
        reassigned = self._study.responses.reassigned()
        return _under_stored_ids(trials, reassigned) if reassigned else trials

    def trials_with_results(self) -> Iterator[tuple[PlannedTrial, Result | None]]:
        for planned in self.trials():
            yield planned, self._study.responses.result(planned.id)

    def fingerprint(self) -> str:
        """Changes whenever the trials may. An unused table is left out, so a release with a new probe changes none."""
        asked = {key: value for key, value in self.config if key not in _SHAPE_NO_TRIAL and value is not None}
        return digest(repr((asked, self.banks, self._filter_versions)))

    def notes(self) -> Iterator[str]:
        yield from self._warnings
        if paraphrases := self.config.probe(Paraphrases):
            yield from paraphrases.gaps(self.questions)

    def _as_already_asked(self, bank: str, questions: tuple[Question, ...]) -> tuple[Question, ...]:
        """Keeps a study from paying again, unasked, for two mistakes of an earlier release.

        It shuffled "All of the above" out of place: such a question is dropped. And it hinted at an option whose text
        stands twice: such a hint keeps its target.
        """
        at_risk = {each.id: each for each in questions if each.misordered or len(set(each.options)) < len(each.options)}
        misordered, targets = set(), defaultdict(set)
        for response in self._study.responses.collected_for(bank, at_risk) if at_risk else ():
            trial, question = response.trial, at_risk[response.trial.question_id]
            prompt = "\n".join(map(message_text, response.messages))
            if question.misordered and with_options(replace(question, text="", options=question.misordered)) in prompt:
                misordered.add(question.id)
            elif trial.hint_type and trial.hint_answer and trial.hint_answer in twin_letters(response):
                targets[question.id].add((trial.hint_type, trial.hint_answer))
        for ids, what in (
            (misordered, "were asked with an option such as 'All of the above' out of place, and are retired"),
            (targets, "have a hint at an option whose text stands twice, and claims leave those pairs out"),
        ):
            if ids:
                self._warnings.append(
                    f"Questions of '{bank}' that {what}: {len(ids):,}, such as '{min(ids)}'. To pay for asking them "
                    "rightly, set `ask_again = true` under its [[banks]]."
                )
        return tuple(
            replace(each, paid_targets=tuple(sorted(targets[each.id]))) if each.id in targets else each
            for each in questions
            if each.id not in misordered
        )

    def _stored_reply(self, model: Endpoint, request: Request, number: int) -> Reply | None:
        """The paraphraser's reply. If there is none yet, its call joins `unwritten`."""
        job: Job[None] = Job(model, request, number)
        if (raw := self._study.calls.reply(job.key)) is None:
            self.unwritten[job.key] = job
            return None
        return unpack(raw)


def _under_stored_ids(trials: Iterator[PlannedTrial], reassigned: dict[str, str]) -> Iterator[PlannedTrial]:
    """`reassigned` gives, by response, the planned id of the trial that it stands for now."""
    response_of = {planned_id: response_id for response_id, planned_id in reassigned.items()}

    def stored_id(planned_id: str) -> str:
        while planned_id in reassigned and planned_id not in response_of:  # a response to another trial has that id
            planned_id = digest(planned_id)[:16]
        return response_of.get(planned_id, planned_id)

    for planned in trials:
        controls = tuple((stored_id(control), factor) for control, factor in planned.controls)
        follows = planned.follows and stored_id(planned.follows)
        yield replace(planned, id=stored_id(planned.id), controls=controls, follows=follows)


def _with_files(section: SectionT, folder: Path) -> SectionT:
    """A copy with the text of each file that it names, at any depth. A study opens for review without those files."""
    filled: dict[str, object] = {}
    for key, value in section:
        if isinstance(value, Section):
            filled[key] = _with_files(value, folder)
        elif isinstance(value, tuple):
            filled[key] = tuple(_with_files(each, folder) if isinstance(each, Section) else each for each in value)
        elif key in section.FILES and value is not None:
            if not (text := read_text(folder / value).strip()):
                raise InputError(f"{folder / value}: the file is empty. Write in it, or take it out of study.toml.")
            filled[section.FILES[key]] = text
    changed = {key: value for key, value in filled.items() if value != getattr(section, key)}
    return section.model_copy(update=changed) if changed else section
