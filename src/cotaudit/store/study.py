"""An open study: its folder, its study.toml and its database."""

from pathlib import Path
from typing import Self

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.model_kinds import model_kind
from cotaudit.core.records import Subject
from cotaudit.core.rubrics import (
    ATTRIBUTION,
    CONTRADICTION,
    ON_REQUEST,
    TOOL_USE,
    Rubric,
    built_in_rubric,
    load_rubrics,
)
from cotaudit.core.toml_files import load_toml
from cotaudit.store.calls import Calls
from cotaudit.store.connection import LOCK_WAIT_SECONDS, Connection
from cotaudit.store.draws import Audits
from cotaudit.store.history import History
from cotaudit.store.own_factors import separate_once
from cotaudit.store.populations import population
from cotaudit.store.responses import Responses
from cotaudit.store.verdicts import Verdicts, has_work, with_version
from cotaudit.study.config import DEFAULT_MARGIN, Config, Design, JudgeEntry


def _switched_on(config: Config) -> set[str]:
    switches = {
        CONTRADICTION: config.measure.contradiction,
        ATTRIBUTION: config.measure.attribution,
        TOOL_USE: bool(config.tools) or any(persona.tools for persona in config.personas),
    }
    return {name for name, on in switches.items() if on}.union(*(probe.RUBRICS for probe in config.probes))


class Study:
    """Belongs to the thread that opened it; another thread opens its own."""

    def __init__(self, folder: Path, *, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self.folder = folder
        self.file = folder / "study.toml"
        if not self.file.is_file():
            raise InputError(f"{self.file} does not exist. Make a study with `cotaudit init`, or name one with -C.")
        self.config = load_toml(self.file, Config)
        rubrics = load_rubrics(folder / entry.path for entry in self.config.rubrics)
        self.known_rubrics = list(dict.fromkeys([*rubrics, *ON_REQUEST]))
        for judge in self.config.judges:
            for name in judge.rubrics or ():
                if name not in self.known_rubrics:
                    raise InputError(
                        f"{self.file}, judge '{judge.name}': unknown rubric '{name}'. "
                        f"{suggest(name, self.known_rubrics)}"
                    )
        # The rubrics that a judge gets by default. One that is kept only for its stored work costs no call.
        self.asked_rubrics = {*rubrics, *_switched_on(self.config)}
        named = {name for judge in self.config.judges for name in judge.rubrics or ()}
        self.db = Connection(folder / "study.db", lock_wait)
        self.calls = Calls(self.db)
        self.responses = Responses(self.db)
        self.verdicts = Verdicts(self.db)
        self.history = History(self.db, self.responses)
        self.audits = Audits(self.db)
        with self.db.catching_up():
            self.rubrics = {name: with_version(self.db, rubric) for name, rubric in rubrics.items()}
            for name in ON_REQUEST:
                # Work that was done stays in sight, and in every export, after its switch goes off.
                if name in self.asked_rubrics or name in named or has_work(self.db, name):
                    self.use_rubric(name)
            separate_once(self.db)
            self.responses.reread_if_stale()

    def use_rubric(self, name: str) -> Rubric:
        """Adds one of `known_rubrics` to those that the study uses."""
        if name not in self.rubrics:
            self.rubrics[name] = with_version(self.db, built_in_rubric(name))
        return self.rubrics[name]

    def rubric(self, name: str) -> Rubric:
        if name in ON_REQUEST and name not in self.rubrics:
            raise InputError(
                f"{self.file} does not use the rubric '{name}'. Switch on its family or its [measure], or name it "
                "in a judge's `rubrics`."
            )
        if name not in self.rubrics:
            raise InputError(f"This study has no rubric '{name}'. {suggest(name, self.rubrics)}")
        return self.rubrics[name]

    def subjects(self, rubric: Rubric, *, every_pair: bool = False) -> list[Subject]:
        """What the rubric applies to."""
        return population(self.db, rubric, every_pair=every_pair)

    def assigns(self, judge: JudgeEntry, rubric: Rubric) -> bool:
        """Whether the judge is to judge this rubric. Paraphrases are for people, unless it names their rubric."""
        if judge.rubrics is not None:
            return rubric.name in judge.rubrics
        return rubric.name in self.asked_rubrics and rubric.kind.labels != "prompt"

    def judges(self, rubric: Rubric) -> list[str]:
        """The rubric's judges, best first: unaudited figures rest on the first.

        They go by the rank of their kind. Within a rank, those that have judged here are in the order of study.toml,
        and imported ones follow in the order of arrival.
        """
        versions = self.verdicts.versions(rubric.name)
        ran_here = {version.judge for version in versions if not version.imported}
        declared = [judge.name for judge in self.config.judges if judge.name in ran_here]
        models = {version.judge: str(version.definition.get("model")) for version in versions if version.current}
        in_order = dict.fromkeys([*declared, *(version.judge for version in versions)])
        return sorted(in_order, key=lambda name: model_kind(models.get(name)).rank)

    @property
    def margin(self) -> float:
        """The largest difference that still counts as stable."""
        return float(self.config.audit.margin or self.db.setting("margin") or DEFAULT_MARGIN)

    @property
    def design(self) -> Design:
        """What claims need to know of study.toml. A restored export's design fills in what the file lacks."""
        return Design.model_validate(self.db.setting("design") or {}).under(self.config)

    @property
    def packed_for(self) -> str | None:
        """The reviewer, if this is a pack."""
        rater: str | None = self.db.setting("packed_for")
        return rater

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
