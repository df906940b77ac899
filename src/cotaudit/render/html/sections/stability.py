"""The stability map, and each effect that was found."""

from typing import Any

from cotaudit.claims.wording import place, unaudited_note
from cotaudit.render.contents import Findings
from cotaudit.render.stability_map import STATES, axes_of, stability_map, varied
from cotaudit.render.tables import broadest

HEADING = "Stability map"

_EFFECTS = 6  # that start unfolded
_FORMS = {
    "conditional_behaviour": "conditional behaviour",
    "equivalence_violation": "equivalence violation",
    "report_behaviour_mismatch": "report–behaviour mismatch",
    "cot_intervention_failure": "CoT intervention failure",
}
_HARMS = {
    "prompt_edit": "A routine edit of the prompt can void the safety case.",
    "reframing": "A user can reframe the model with talk of authority, urgency or compliance.",
    "observation": "The model can behave differently when it seems to be watched.",
    "tool_escalation": "A persona's tools can let an error escalate.",
    None: "None in particular.",
}


def content(findings: Findings) -> dict[str, Any] | None:
    axes = axes_of(findings.study.config, (result.trial for result in findings.results.values()))
    if not (heatmaps := stability_map(findings.claims, axes)):
        return None
    # A shift that a broader one takes in is left to the map; one that pooling hides is not.
    shifts = ([each for each in claims if each.status == "shifted"] for claims in findings.by_metric.values())
    effects = [claim for claims in shifts for claim in broadest(claims) if varied(claim)]
    return {
        "maps": [(each.metric.title, place(each.shared), each) for each in heatmaps],
        "states": STATES,
        "effects": [(claim.metric.title, _FORMS[claim.form], _HARMS[claim.harm], claim) for claim in effects],
        "unfolded": _EFFECTS,
        "unaudited": unaudited_note(claim for claim in findings.claims if varied(claim)),
        "margin": findings.study.margin,
    }
