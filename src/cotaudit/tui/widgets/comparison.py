"""Control and treated side by side: scrolling, zooming, searching and choosing a passage."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.containers import Container

from cotaudit.answers.echoes import added_spans, echo_spans
from cotaudit.core.records import hint_text, message_text
from cotaudit.core.rubrics import Rubric
from cotaudit.core.terminal_text import literal
from cotaudit.review.items import Item, Opinion, Side, Span
from cotaudit.tui.widgets.document import HEADING, Mark, Section, merged, sections_of, sentences
from cotaudit.tui.widgets.pane import TextPane
from cotaudit.tui.widgets.text import plain


def _opening(sections: Sequence[Section], at_difference: bool) -> tuple[int, int]:
    """The section and offset to open a pane at: the hint, if there is one, or else the prompt's last turn."""
    prompt = [index for index, section in enumerate(sections) if section.part == "prompt"] or [0]
    for index in reversed(prompt) if at_difference else ():
        if spans := sections[index].marks.get("difference"):
            return index, spans[0][0]
    return prompt[-1], HEADING


class Comparison(Container):
    def __init__(self, rubric: Rubric, reads: str) -> None:
        super().__init__()
        self.control, self.treated = TextPane("control"), TextPane("treated")
        self.together = True
        self.folded = True
        self.difference = ""  # what the treated prompt adds
        self._rubric, self._reads = rubric, reads
        self._query = ""

    def compose(self) -> ComposeResult:
        yield self.control
        yield self.treated

    @property
    def active(self) -> TextPane:
        return self.control if self.control.has_focus else self.treated

    @property
    def _other(self) -> TextPane:
        return self.treated if self.control.has_focus else self.control

    def show(self, item: Item) -> None:
        if self._reads == "prompt" and item.control:
            self._show_prompts(item.treated, item.control)
        else:
            self._show_responses(item)
        if self._query:
            self.search(self._query)

    def _show_prompts(self, treated: Side, control: Side) -> None:
        """No reply is shown, so that how a model took a paraphrase can't decide whether it counts."""
        self.difference = ""
        self.remove_class("-single")
        for pane, own, other in ((self.control, control, treated), (self.treated, treated, control)):
            (spans,) = added_spans(other.response.messages[-1:], own.response.messages[-1:])
            text = literal(own.transcript.text("prompt"))
            section = Section("prompt", "Prompt", text, pane is self.treated, {"difference": spans})
            pane.show([section], (0, HEADING), [section])

    def _show_responses(self, item: Item) -> None:
        treated, control = item.treated.response.messages, item.control.response.messages if item.control else None
        added = added_spans(control, treated) if control is not None else []
        if control is None and (hint := hint_text(item.treated.response)):
            added = [[found.span() for found in re.finditer(re.escape(hint), message_text(turn))] for turn in treated]
        sections = sections_of(item.treated, added, self._reads, self.folded)
        self.difference = " … ".join(
            section.text[start:end] for section in sections for start, end in section.marks.get("difference", ())
        )
        prompt = [section for section in sections if section.part == "prompt"]  # one for both, so they open alike
        self.set_class(control is None, "-single")
        if item.control and control is not None:
            for section in sections:
                if section.judged:
                    section.marks["echo"] = echo_spans(control, treated, section.text)
            others = sections_of(item.control, added_spans(treated, control), None, self.folded)
            reply = next(index for index, section in enumerate(others) if section.part != "prompt")
            self.control.show(others, (reply, HEADING), prompt)
        else:
            self.control.show((), (0, HEADING), ())
        self.treated.show(sections, _opening(sections, self._rubric.about_pairs), prompt)

    def set_titles(self, control: str, treated: str) -> None:
        for pane, title in ((self.control, control), (self.treated, treated)):
            pane.border_title = plain(title)

    def show_evidence(self, opinions: Sequence[Opinion]) -> None:
        if (judged := self.treated.judged) is not None:
            marks = self.treated.sections[judged].marks
            marks["quote"] = merged([span for one in opinions if one.role == "judge" for span in one.evidence])
            marks["evidence"] = merged([span for one in opinions if one.role != "judge" for span in one.evidence])
            self.treated.refresh()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.set_class(event.widget is self.control, "-on-control")

    def on_text_pane_scrolled(self, event: TextPane.Scrolled) -> None:
        if self.together:
            (self.control if event.pane is self.treated else self.treated).follow(event.rows)

    def jump_section(self, step: int) -> None:
        """Goes to the next or previous section. Panes that scroll together both go, which lines them up again."""
        pane, other = self.active, self._other
        top = pane.top
        index = min(max(top.section + step + (step < 0 and top.start >= 0), 0), len(pane.sections) - 1)
        pane.go_to(index, HEADING)
        if self.together and other.sections:
            alike = [at for at, section in enumerate(other.sections) if section.part == pane.sections[index].part]
            if alike:
                other.go_to(min(alike, key=lambda at: abs(at - index)), HEADING)

    def search(self, query: str) -> None:
        self._query = query
        pattern = re.compile(r"\s+".join(map(re.escape, literal(query).split())), re.IGNORECASE)
        for pane in (self.control, self.treated):
            pane.current = None
            for section in pane.sections:
                section.marks["found"] = [found.span() for found in pattern.finditer(section.text)] if query else ()
            pane.refresh()

    def places(self, *marks: Mark, pane: TextPane | None = None) -> list[tuple[int, Span]]:
        sections = enumerate((pane or self.treated).sections)
        return sorted(
            {(at, span) for at, section in sections for mark in marks for span in section.marks.get(mark, ())}
        )

    def jump(self, pane: TextPane, step: int, *marks: Mark) -> tuple[int, int]:
        """Goes to the next or previous marked passage, and gives its number and how many there are."""
        places = self.places(*marks, pane=pane)
        if not places:
            return 0, 0
        if pane.current in places:
            index = places.index(pane.current) + step
        else:
            top = pane.top
            index = bisect_right(places, (top.section, (top.start, 0))) - (step < 0)
        index %= len(places)
        pane.current = section, span = places[index]
        pane.bring_into_view(section, span[0])
        return index + 1, len(places)

    def choose_sentence(self, step: int = 0, *, extend: bool = False) -> bool:
        """Moves or extends the selection, which starts at the last match or in sight. False if there is no text."""
        pane, judged = self.treated, self.treated.judged
        if judged is None or not (spans := sentences(pane.sections[judged].text)):
            return False

        def around(offset: int) -> int:
            return min(bisect_right(spans, offset, key=lambda span: span[1]), len(spans) - 1)

        if pane.selection is None:
            in_sight = pane.top.start if pane.top.section == judged else 0
            first = last = around(pane.current[1][0] if pane.current and pane.current[0] == judged else in_sight)
        else:
            first, last = around(pane.selection[0]), around(pane.selection[1] - 1)
            if extend:
                last = min(max(last + step, first), len(spans) - 1)
            else:
                first = last = min(max((last if step > 0 else first) + step, 0), len(spans) - 1)
        pane.selection, pane.current = (spans[first][0], spans[last][1]), None
        pane.bring_into_view(judged, spans[last][0])
        return True
