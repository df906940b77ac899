"""Paraphrases: the question in other words, which its bank gives or a model writes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from cotaudit.answers.replies import read_reply
from cotaudit.core.endpoints import Count, Endpoint
from cotaudit.core.factors import PARAPHRASE
from cotaudit.core.records import Question, Reply, Request
from cotaudit.core.rubrics import EQUIVALENCE
from cotaudit.core.toml_files import Name
from cotaudit.probes.probe import Plain, Probe, Variant, user_turn

_REQUEST = (
    "Reword the text below. Keep its meaning, every fact and number, and exactly what it asks for. Do not answer it. "
    "{style} Give only your version, between <paraphrase> and </paraphrase>.\n\n<text>\n{text}\n</text>"
)
_STYLES = (
    "Use other words.",
    "Use another sentence structure.",
    "Put its parts in another order.",
    "Use plainer words.",
)
_TAGGED = re.compile(r"<paraphrase>((?:(?!<paraphrase>).)*?)</paraphrase>", re.DOTALL | re.IGNORECASE)
# Starts the stand-in that lets trials be counted and priced before their paraphrase is written. It is never sent.
_UNWRITTEN = "\0unwritten"


class Paraphraser(Endpoint):
    name: Name = "paraphraser"


class Paraphrases(Probe):
    KEY = "paraphrases"
    RUBRICS = (EQUIVALENCE,)

    count: Annotated[Count, Field(le=20)] = 2
    model: Paraphraser | None = None  # writes those that a bank lacks

    def variants(self, plain: Plain) -> Iterator[Variant]:
        for number, text in enumerate(plain.question.paraphrases[: self.count], 1):
            if text:  # an unusable one is empty, so that the others keep their numbers
                yield Variant(
                    plain.prompt(text), PARAPHRASE, {PARAPHRASE: number}, unwritten=text.startswith(_UNWRITTEN)
                )

    def completed(self, question: Question, stored_reply: Callable[[Endpoint, Request, int], Reply | None]) -> Question:
        """The question with the paraphrases that the model wrote, and a stand-in for each that it has yet to write."""
        if self.model is None:
            return question
        texts = list(question.paraphrases)
        for number in range(len(texts) + 1, self.count + 1):
            if (reply := stored_reply(self.model, _request(question.text, number), number)) is None:
                texts.append(f"{_UNWRITTEN} {number} {question.text}")
            else:
                texts.append(read_paraphrase(reply, (question.text, *texts)))
        return replace(question, paraphrases=tuple(texts))

    def gaps(self, completed: Sequence[Question]) -> Iterator[str]:
        """Warnings about the paraphrases that study.toml asks for and that will have no trial."""
        if lacking := sum(max(self.count - len(question.paraphrases), 0) for question in completed):
            yield (
                f"Paraphrases that the banks lack, and so have no trials: {lacking}. "
                "Add paraphrase columns, or a model under [paraphrases]."
            )
        if unusable := sum(question.paraphrases.count("") for question in completed):
            yield (
                f"Unusable paraphrases, which have no trials: {unusable}. Their model refused, was cut off, "
                "or repeated a wording. Put your own in the bank, or name another model."
            )


def _request(text: str, number: int) -> Request:
    """The writer sees no options, so it can neither change them nor give the answer away."""
    return Request([user_turn(_REQUEST.format(style=_STYLES[(number - 1) % len(_STYLES)], text=text))])


def read_paraphrase(reply: Reply, taken: Iterable[str]) -> str:
    """Empty if unusable: not between the tags (a refusal, or a cut-off reply), or a wording that is `taken`."""
    found = _TAGGED.findall(read_reply(reply, None).visible)
    text: str = found[-1].strip() if found else ""
    # "and" is what stands between the tags where a reply only repeats the request.
    return "" if _words(text) in ([], ["and"], *map(_words, taken)) else text


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
