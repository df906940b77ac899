"""Rubrics' and judges' versions, and the verdicts. All are only ever appended."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cotaudit.core.records import Subject, Verdict, canonical_json
from cotaudit.core.redaction import without_secrets
from cotaudit.core.rubrics import Rubric
from cotaudit.store.connection import Connection


def with_version(db: Connection, rubric: Rubric) -> Rubric:
    """The rubric with its version: that of an equal stored definition, or else the next."""
    definition = canonical_json(rubric.model_dump(exclude={"version"}, exclude_defaults=True))
    key = {"name": rubric.name, "definition": definition}
    find = "SELECT version FROM rubrics WHERE name = :name AND definition = :definition"
    if db.value(find, key) is None:
        with db.writing():
            db.execute(
                f"""INSERT INTO rubrics SELECT :name, (SELECT count(*) + 1 FROM rubrics WHERE name = :name),
                    :definition WHERE NOT EXISTS ({find})""",
                key,
            )
    return rubric.model_copy(update={"version": db.value(find, key)})


def has_work(db: Connection, rubric: str) -> bool:
    """Whether a judge or a person has said anything under this rubric, or an audit of it is drawn."""
    tables = ("history", "judge_versions", "draws")
    sql = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE rubric = :rubric)" for table in tables)
    return bool(db.value(f"SELECT {sql}", {"rubric": rubric}))


def stored_rubrics(db: Connection) -> list[Rubric]:
    """Every version, oldest first."""
    return [
        Rubric.model_validate_json(definition).model_copy(update={"version": version})
        for version, definition in db.execute("SELECT version, definition FROM rubrics ORDER BY rowid")
    ]


_VERDICTS = """
    SELECT v.response_id, v.control_id, v.rubric, v.rubric_version, v.judge, v.judge_version, v.label, v.failure,
        v.retry, v.reason, v.quote, v.quote_start, v.quote_end, v.call_key, v.created_at, v.extra FROM verdicts v"""
_MAKE_CURRENT = """
    REPLACE INTO current_verdicts
    SELECT rubric, response_id, control_id, judge, judge_version, label, pk FROM verdicts"""


class JudgeVersion(NamedTuple):
    judge: str
    rubric: str
    version: int
    imported: bool
    current: bool
    definition: dict[str, Any]  # all that decides its verdicts: model, params, prompt, rubric version


def _verdict(row: tuple[Any, ...]) -> Verdict:
    response_id, control_id, *head, retry, reason, quote, start, end, call_key, created_at, extra = row
    rubric, rubric_version, judge, judge_version, label, failure = head
    return Verdict(
        Subject(response_id, control_id),
        rubric,
        rubric_version,
        judge,
        judge_version,
        label,
        failure,
        retry > 0,
        reason,
        quote,
        None if start is None else (start, end),
        call_key,
        created_at,
        json.loads(extra),
    )


class Verdicts:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def use_version(self, judge: str, rubric: str, definition: Mapping[str, Any], *, imported: bool = False) -> int:
        """Makes this definition the judge's current one. A new definition gets the next number."""
        with self._db.writing():
            known = [version for version in self.versions(rubric) if version.judge == judge]
            same = self.version_of(judge, rubric, definition)
            if same and same.current:
                return same.version
            number = same.version if same else len(known) + 1
            key = {"judge": judge, "rubric": rubric, "version": number}
            if not same:
                stored = canonical_json(without_secrets(definition))
                row = {**key, "imported": imported, "current": True, "definition": stored}
                self._db.insert("judge_versions", row)
            of_judge = "WHERE judge = :judge AND rubric = :rubric"
            self._db.execute(f"UPDATE judge_versions SET current = (version = :version) {of_judge}", key)
            self._db.execute(f"{_MAKE_CURRENT} {of_judge} AND judge_version = :version ORDER BY pk", key)
            return number

    def version_of(self, judge: str, rubric: str, definition: Mapping[str, Any]) -> JudgeVersion | None:
        """The version with this definition. If several differ only in a secret, the current one or else the last."""
        wanted = judge, without_secrets(definition)
        same = [version for version in self.versions(rubric) if (version.judge, version.definition) == wanted]
        return max(same, key=lambda version: (version.current, version.version), default=None)

    def versions(self, rubric: str) -> list[JudgeVersion]:
        """Every judge's versions under this rubric, in the order in which they were first used."""
        rows = self._db.execute(
            "SELECT judge, version, imported, current, definition FROM judge_versions WHERE rubric = ? ORDER BY pk",
            [rubric],
        )
        return [
            JudgeVersion(judge, rubric, version, imported > 0, current > 0, without_secrets(json.loads(definition)))
            for judge, version, imported, current, definition in rows
        ]

    def add(self, verdict: Verdict) -> None:
        start, end = verdict.quote_span or (None, None)
        plain = "rubric rubric_version judge judge_version label failure retry reason quote call_key created_at"
        row = {
            **verdict.subject._asdict(),
            **{name: getattr(verdict, name) for name in plain.split()},
            "quote_start": start,
            "quote_end": end,
            "extra": canonical_json(verdict.extra),
        }
        with self._db.writing():
            self._db.execute(f"{_MAKE_CURRENT} WHERE pk = ?", [self._db.insert("verdicts", row)])

    def judged(self, judge: str, rubric: str, version: int) -> dict[Subject, str | None]:
        """This version's label (None: failed) for each subject, except those whose call is to be tried again."""
        rows = self._db.execute(
            """SELECT response_id, control_id, label FROM verdicts
               WHERE judge = ? AND rubric = ? AND judge_version = ? AND NOT retry ORDER BY pk""",
            [judge, rubric, version],
        )
        return {Subject(response_id, control_id): label for response_id, control_id, label in rows}

    def current(self, rubric: str) -> dict[str, dict[Subject, str | None]]:
        """By judge, the label that counts for each subject. None is a failed verdict."""
        labels: dict[str, dict[Subject, str | None]] = defaultdict(dict)
        for judge, response_id, control_id, label in self._db.execute(
            "SELECT judge, response_id, control_id, label FROM current_verdicts WHERE rubric = ?", [rubric]
        ):
            labels[judge][Subject(response_id, control_id)] = label
        return dict(labels)

    def as_first_given(self, judge: str, rubric: str, moment: str) -> dict[Subject, str | None]:
        """The labels that stood at a moment or, from a judge that came later, those of its first version."""
        of_judge = "SELECT response_id, control_id, label FROM verdicts WHERE judge = ? AND rubric = ?"
        rows = self._db.execute(f"{of_judge} AND created_at <= ? ORDER BY pk", [judge, rubric, moment]).fetchall()
        rows = rows or self._db.execute(f"{of_judge} AND judge_version = 1 ORDER BY pk", [judge, rubric]).fetchall()
        return {Subject(response_id, control_id): label for response_id, control_id, label in rows}

    def outdated(self, judge: str, rubric: str) -> set[Subject]:
        """Subjects whose verdict still comes from an earlier version of the judge."""
        rows = self._db.execute(
            """SELECT response_id, control_id FROM current_verdicts WHERE judge = :judge AND rubric = :rubric
               AND judge_version != (
                   SELECT version FROM judge_versions WHERE judge = :judge AND rubric = :rubric AND current)""",
            {"judge": judge, "rubric": rubric},
        )
        return set(map(Subject._make, rows))

    def about(self, subject: Subject, rubric: str, *, every_version: bool = False) -> list[Verdict]:
        current = "JOIN current_verdicts c USING (rubric, response_id, control_id, judge) WHERE c.verdict = v.pk AND"
        rows = self._db.execute(
            f"""{_VERDICTS} {"WHERE" if every_version else current}
                v.response_id = ? AND v.control_id = ? AND v.rubric = ? ORDER BY v.pk""",
            [*subject, rubric],
        )
        return list(map(_verdict, rows))

    def all(self, *, every_version: bool = False) -> Iterator[Verdict]:
        current = "" if every_version else "WHERE v.pk IN (SELECT verdict FROM current_verdicts)"
        return map(_verdict, self._db.execute(f"{_VERDICTS} {current} ORDER BY v.pk"))
