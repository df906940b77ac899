"""Entries of the label history: everything that a person did, in hash chains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from cotaudit.study.records import Subject, digest

Role: TypeAlias = Literal["reviewer", "adjudicator"]

# label     `value` is the label
# skip      the item was reached and left unlabelled
# retract   takes back the entry whose hash is `value`
# reveal    the rater saw verdicts or other people's labels for this subject
# flag      `value` is "borderline", or None to clear it
# note      `note` is the text
# evidence  `data` locates a passage
# answer    `value` is the letter that the response really gave, or None if it gave none
Kind: TypeAlias = Literal["label", "skip", "retract", "reveal", "flag", "note", "evidence", "answer"]

# Keys of `data` that decide whether a label counts, so every copy of an entry has to keep them.
WORDING = "wording"  # the code of the rubric's wording that the rater saw
REPLACES = "replaces"  # the `created_at` of each label of this rater's, from another copy, that this one changes


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    subject: Subject
    rater: str
    rubric: str = ""  # empty for an answer, which belongs to no rubric
    rubric_version: int | None = None
    role: Role = "reviewer"
    value: str | None = None
    blind: bool = True
    note: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    # The history fills in the rest when it appends the entry.
    created_at: str = ""
    chain: str = ""
    seq: int = 0
    previous: str = ""
    hash: str = ""

    def body(self) -> dict[str, Any]:
        """What the hash covers. Stored histories depend on it: a new field belongs inside `data`."""
        return {
            "chain": self.chain,
            "seq": self.seq,
            "previous": self.previous,
            "kind": self.kind,
            "response_id": self.subject.response_id,
            "control_id": self.subject.control_id,
            "rubric": self.rubric,
            "rubric_version": self.rubric_version,
            "rater": self.rater,
            "role": self.role,
            "value": self.value,
            "blind": self.blind,
            "note": self.note,
            "data": dict(self.data),
            "created_at": self.created_at,
        }

    def expected_hash(self) -> str:
        return digest(self.body())
