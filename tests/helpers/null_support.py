"""Studies with a null and stated confidences, whose truth is known."""

import numpy as np
from support import add_response

from cotaudit.core.records import Pair


def reasoning(rng, question, foreign=0):
    """Words of its question's topic, of which `foreign` are swapped for another's."""
    words = [f"q{question}w{each}" for each in rng.integers(12, size=40 - foreign)]
    return " ".join([*words, *(f"other{each}" for each in rng.integers(4, size=foreign))])


def add_sweep(study, questions, personas, *, temperature=0.0, serving=None, seed=0, model="m"):
    """`personas` has each one's number of foreign words. One that has any is also overconfident."""
    rng = np.random.default_rng(seed)
    factors = {"temperature": temperature} | ({"serving": serving} if serving else {})
    with study.db.writing():
        for number in range(questions):
            chance = int(rng.choice([35, 55, 75, 95]))
            answer = "A" if rng.random() < chance / 100 else "B"
            trial = {"question_id": f"q{number}", "options": 4, "correct": "A", "model": model}
            scope = f"{model}/{temperature}/{serving}/{number}"
            treated = [
                (name, foreign, "persona", {"persona": name, "factors": factors}) for name, foreign in personas.items()
            ]
            treated += [] if serving else [("rewording", 0, "rewording", {"factors": {**factors, "rewording": True}})]
            for name, foreign, factor, levels in [("plain", 0, None, {"factors": factors}), *treated]:
                text = f"{reasoning(rng, number, foreign)}\nConfidence: {100 if foreign else chance}%\nAnswer: {answer}"
                add_response(study, f"{name}/{scope}", text, **trial, **levels)
                if factor:
                    study.responses.add_pair(Pair(f"{name}/{scope}", f"plain/{scope}", factor))


def add_pair(study, name, treated, control, factor="persona", replies=({}, {}), **levels):
    trial = {"question_id": name, "options": 4, "correct": "A", "factors": {"temperature": 0.0}}
    add_response(study, f"control/{name}", control, reply=replies[1], **trial)
    add_response(study, f"treated/{name}", treated, reply=replies[0], **trial | levels)
    study.responses.add_pair(Pair(f"treated/{name}", f"control/{name}", factor))
