"""Everything that judges and people have said of one response."""

from collections.abc import Iterator, Sequence

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from cotaudit.core.factors import cell_of
from cotaudit.core.records import Entry, Result, Verdict
from cotaudit.tui.help import Sheet, sheet_entry
from cotaudit.tui.looking.rows import MUTED
from cotaudit.tui.text import SEPARATOR, one_line, plain

_DEEDS = {"skip": "skipped", "reveal": "revealed", "note": "wrote a note", "evidence": "marked evidence"}


def _deed(entry: Entry) -> str:
    if entry.kind == "label":
        how = "ruled" if entry.role == "adjudicator" else "labelled"
        blind = "" if entry.role == "adjudicator" else ", blind" if entry.blind else ", after a reveal"
        return f"{how} {entry.value}{blind}"
    if entry.kind == "flag":
        return "flagged as borderline" if entry.value else "cleared the flag"
    if entry.kind == "answer":
        return f"corrected the answer to {entry.value or 'none'}"
    return _DEEDS.get(entry.kind, "took an entry back")


def _told(event: Entry | Verdict, retracted: set[str | None]) -> Content:
    if isinstance(event, Verdict):
        who, deed = f"{event.judge} (judge, version {event.judge_version})", event.label or "failed"
        remark, quote = event.failure or event.reason, event.quote
    else:
        who, deed = event.rater, _deed(event) + " (taken back)" * (event.hash in retracted)
        remark, quote = event.note, event.data.get("quote")
    scope = [event.rubric, event.subject.control_id and f"against {event.subject.control_id}"]
    head = [one_line(who, "bold"), one_line(deed, "$text-accent"), *(one_line(each, MUTED) for each in scope if each)]
    lines = [SEPARATOR.join(head), plain(remark or ""), one_line(f"“{quote}”" if quote else "", f"italic {MUTED}")]
    return Content("\n").join(line for line in lines if line.plain)


class HistoryScreen(Sheet):
    HEADING = "History (times in UTC)"

    def __init__(self, result: Result, events: Sequence[Entry | Verdict]) -> None:
        super().__init__()
        self._result, self._events = result, events

    def contents(self) -> Iterator[Widget]:
        result = self._result
        facts = [("question", result.trial.question_id), *cell_of(result.trial), ("outcome", result.outcome)]
        yield Static(one_line(result.id, "bold"))
        about = SEPARATOR.join(one_line(f"{name.replace('_', ' ')} {level}", MUTED) for name, level in facts)
        yield Static(about, classes="paragraph")
        retracted = {each.value for each in self._events if isinstance(each, Entry) and each.kind == "retract"}
        for event in self._events:
            yield sheet_entry(one_line(event.created_at[:16].replace("T", " "), MUTED), _told(event, retracted), 18)
