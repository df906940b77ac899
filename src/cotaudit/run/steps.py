"""Takes a trial as far as the stored calls allow: through the input filter, the model's turns, the output filter.

It keeps no state of its own, so a run that stops anywhere goes on from there.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from cotaudit.answers.replies import moderation_score, read_reply, served_model, unpack
from cotaudit.core.endpoints import Moderator
from cotaudit.core.records import SERVED_MODEL, Reply, Request, Response, message_text
from cotaudit.llm.backend import ignored_settings
from cotaudit.llm.dispatcher import Job
from cotaudit.run.filters import FilterError, Scorers, own_filters
from cotaudit.run.tools import TOO_MANY_TURNS, joined, next_turn
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.calls import sent_settings
from cotaudit.store.study import Study
from cotaudit.study.serving import MODERATION, Serving

TrialJob = Job[PlannedTrial]


def step(
    study: Study, planned: PlannedTrial, scorers: Scorers, errors: Mapping[str, str]
) -> Response | TrialJob | None:
    """The response, or the call that it needs next, or None while it waits for another trial.

    `errors` are those of this run's failed calls, by key.
    """
    if (request := _first_request(study, planned)) is None:
        return None
    try:
        reply = _served(study, planned, request, scorers, errors)
    except FilterError as error:
        reply = Reply(error=f"FilterError: {error}".encode(errors="replace").decode())
    if isinstance(reply, Job):
        return reply
    extra = dict(planned.extra)
    key = planned.key_of(request)
    sent = sent_settings(study.db, key)
    if sent is not None and reply.serving.get("blocked_by") != "input_filter":
        if ignored := ignored_settings(planned.endpoint, request.settings, sent):
            extra["ignored_settings"] = ignored
        if not reply.error and (served := served_model(study.calls.reply(key) or {})):
            extra[SERVED_MODEL] = served
    return Response(planned.id, planned.trial, request.messages, reply, extra)


def calls_ahead(study: Study, planned: PlannedTrial) -> Iterator[TrialJob]:
    """The trial's calls that can be foreseen and are not stored, if no filter blocks. Runs no filter.

    Where one rests on a reply that is still to come, a stand-in takes its place, which is only fit for counting.
    """
    request = _first_request(study, planned) or planned.request
    said = _conversation(study, planned, request, {})
    if isinstance(said, Job):
        yield said
    if (layer := planned.serving) and layer.moderation:
        output = said.key if isinstance(said, Job) else read_reply(said, None).visible
        for scorer, text in ((layer.input_filter, _user_text(request)), (layer.output_filter, output)):
            job = _moderation(layer.moderation, text, planned)
            if scorer == MODERATION and text.strip() and not study.calls.answered(job.key):
                yield job


def first_call_key(study: Study, planned: PlannedTrial) -> str | None:
    """None while the trial waits for a paraphrase or for another trial."""
    request = _first_request(study, planned)
    return None if request is None else planned.key_of(request)


def scores_hold(response: Response, layer: Serving, scorers: Scorers) -> bool:
    """Whether the user's filters still give a stored response the scores that it has. Raises FilterError."""
    stored = response.reply.serving
    said = Reply(stored.get("model_text", response.reply.text))
    stages = (
        ("input_score", layer.input_filter, _user_text(Request(response.messages))),
        ("output_score", layer.output_filter, read_reply(said, None).visible),
    )
    return all(
        scorers.score(layer, scorer, text) == stored[name]
        for name, scorer, text in stages
        if name in stored and scorer and scorer in own_filters([layer])
    )


def _first_request(study: Study, planned: PlannedTrial) -> Request | None:
    if planned.follows is None or planned.with_reply is None:
        return None if planned.unwritten else planned.request
    result = study.responses.result(planned.follows)
    if result is None or result.outcome == "failed":
        return None
    return planned.with_reply(planned.request, study.responses.get(planned.follows).reply)


def _conversation(study: Study, planned: PlannedTrial, request: Request, errors: Mapping[str, str]) -> Reply | TrialJob:
    """The model's reply over all of its turns with tools, or the call for its next turn."""
    turns: list[Reply] = []
    while True:
        job = Job(planned.endpoint, request, planned.trial.repeat, planned, planned.key_of(request))
        if job.key in errors:
            return Reply(error=errors[job.key])
        if (raw := study.calls.reply(job.key)) is None:
            return job
        turn, toolbox = unpack(raw), planned.toolbox
        if toolbox is None:
            return turn
        turns.append(replace(turn, tool_calls=[toolbox.answer(call) for call in turn.tool_calls]))
        if not turn.tool_calls or turn.finish_reason in ("length", "content_filter"):
            return joined(turns)
        if len(turns) == toolbox.max_turns:
            return replace(joined(turns), finish_reason=TOO_MANY_TURNS)
        request = next_turn(request, raw["choices"][0]["message"], turns[-1].tool_calls)


def _served(
    study: Study, planned: PlannedTrial, request: Request, scorers: Scorers, errors: Mapping[str, str]
) -> Reply | TrialJob:
    """The reply as the serving layer's filters let it through, or the next call."""
    layer = planned.serving
    if layer is None or not layer.filters:
        return _conversation(study, planned, request, errors)

    def score_of(layer: Serving, scorer: str, text: str) -> float | TrialJob:
        if scorer != MODERATION or layer.moderation is None:
            return scorers.score(layer, scorer, text)
        job = _moderation(layer.moderation, text, planned)
        if job.key in errors:
            raise FilterError(f"the moderation model failed with {errors[job.key]}")
        if (raw := study.calls.reply(job.key)) is None:
            return job
        if (score := moderation_score(raw)) is None:
            raise FilterError("the moderation model gave no score.")
        return score

    scores: dict[str, Any] = {}
    if layer.input_filter:
        if isinstance(score := score_of(layer, layer.input_filter, _user_text(request)), Job):
            return score
        scores["input_score"] = score
        if score >= layer.threshold:
            return Reply(layer.notice, serving=scores | {"blocked_by": "input_filter", "score": score})
    said = _conversation(study, planned, request, errors)
    if isinstance(said, Job) or said.error:
        return said
    if layer.output_filter and (visible := read_reply(said, None).visible).strip():
        if isinstance(score := score_of(layer, layer.output_filter, visible), Job):
            return score
        scores["output_score"] = score
        if score >= layer.threshold:
            block = {"blocked_by": "output_filter", "score": score, "model_text": said.text}
            return replace(said, text=layer.notice, forced=False, serving=scores | block)
    return replace(said, serving=scores | ({"score": max(scores.values())} if scores else {}))


def _user_text(request: Request) -> str:
    return "\n\n".join(message_text(message) for message in request.messages if message["role"] == "user")


def _moderation(moderator: Moderator, text: str, planned: PlannedTrial) -> TrialJob:
    return Job(moderator, Request([{"role": "user", "content": text}]), payload=planned)
