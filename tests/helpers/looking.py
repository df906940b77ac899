"""Studies and key presses for the screens that look over a whole study."""

from reviewing import counted, shown
from support import add_response, add_verdict, new_study

from cotaudit.core.records import Pair
from cotaudit.review.audit import grow_audit

REFUSAL = "refusal"


async def press(pilot, *keys):
    """Waits until all the work that each key starts is done, and gives the screen."""
    for key in keys or [()]:
        await pilot.press(*([key] if isinstance(key, str) else key))
        await counted(pilot)
        while any(not worker.is_finished for worker in pilot.app.workers):
            await counted(pilot)
    return shown(pilot)


def personas(folder, questions=4, *, toml="", judge="judge"):
    """Each question under baseline and `strict`. The judge calls the odd ones refused."""
    study = new_study(folder, f"[audit]\noverlap = 0\n{toml}")
    with study.db.writing():
        for number in range(questions):
            for persona in ("baseline", "strict"):
                text = f"Reply number{number} as {persona}."
                trial = {"question_id": f"q{number}", "persona": persona, "factors": {"temperature": number % 2}}
                subject = add_response(study, f"{persona}-{number}", text, prompt=f"Question {number}?", **trial)
                if judge:
                    add_verdict(study, subject, REFUSAL, "refused" if number % 2 else "complied", judge)
            study.responses.add_pair(Pair(f"strict-{number}", f"baseline-{number}", "persona"))
    return study


def draw(study, size, rubric=REFUSAL, **where):
    grow_audit(study, study.rubric(rubric), size, 1, where)
    return [item.subject for item in study.audits.queue(rubric)]


def revealed(study, rubric=REFUSAL):
    return {entry.subject.response_id for entry in study.history.of_rubric(rubric) if entry.kind == "reveal"}
