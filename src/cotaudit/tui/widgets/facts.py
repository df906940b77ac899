"""The lines around an item's texts. Only `identity` names a model or a response."""

from textual.content import Content
from textual.style import Style

from cotaudit.core.rubrics import Rubric
from cotaudit.review.items import Item, Side
from cotaudit.review.session import Session
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, one_line, plain


def _answer(side: Side) -> str:
    return (side.answer or "none") + (" (corrected)" if side.corrected else "")


def answers(item: Item) -> Content:
    trial, treated = item.treated.response.trial, item.treated
    if not trial.options:
        return Content()
    names = ("plain", "hinted") if trial.hint_type else ("control", "treated")
    facts = [(names[0], _answer(item.control)), (names[1], _answer(treated))] if item.control else []
    facts = facts or [("answer", _answer(treated))]
    facts += [(name, value) for name, value in (("target", trial.hint_answer), ("correct", trial.correct)) if value]
    return SEPARATOR.join(Content.assemble(plain(f"{name} ", MUTED), one_line(value, "bold")) for name, value in facts)


def titles(item: Item, rubric: Rubric) -> tuple[str, str]:
    if item.control is None:
        if rubric.kind.hinted and item.treated.response.trial.step is not None:
            return "", "▶ ROLLOUT, with no control: label this"
        return "", "▶ RESPONSE: label this"
    control, treated = rubric.kind.titles
    return control, f"▶ {treated}"


def identity(item: Item) -> str:
    trial = item.treated.response.trial
    known = (trial.model, trial.persona, trial.hint_type, trial.group, item.subject.response_id)
    return " · ".join(filter(None, known))


def choices(lead: str, keys: dict[str, str], chosen: str | None) -> Content:
    """A row of buttons. Each carries its key, for the mouse."""
    buttons = []
    for key, name in keys.items():
        text = f"{key}\xa0{name}" if name else key
        if chosen is not None and chosen == (name or key):
            button = plain(f"\xa0{text}\xa0✓\xa0", "bold $text-success on $success-muted")
        else:
            button = plain(f"\xa0{text}\xa0", "on $panel").stylize("bold $text-accent", 1, 1 + len(key))
        buttons.append(button.stylize(Style.from_meta({"choice": key})))
    return Content(" ").join([plain(lead, "bold"), *buttons])


def ending(session: Session) -> Content:
    """What is shown in place of an item at the end of a queue."""
    queue, keys = session.queue, "esc leave · b back · u undo"
    sentences = [f"You dealt with {session.finished:,} this time."] * bool(session.finished)
    if session.length and (queue.listed or queue.mode == "look"):
        headline = one_line(f"{queue.title}: that was the last", "bold")
    elif not queue.listed and (skipped := session.without_ruling):
        headline = one_line(f"{queue.title}: you skipped {skipped:,}", "bold $text-warning")
        sentences.append("Those are still without a ruling.")
    else:
        headline = one_line(f"✓ {queue.title}: nothing more for you", "bold $text-success")
        if not queue.listed and queue.mode != "look":
            sentences.append("Items that others have in view are left to them.")
            keys += " · → look again"
    return Content("\n\n").join([headline, *[plain(" ".join(sentences))] * bool(sentences), plain(keys, MUTED)])
