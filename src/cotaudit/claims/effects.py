"""Which harm a difference bears on, and whether it outlasts a change in each layer of the deployment."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias, get_args

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Harm
from cotaudit.claims.wording import place
from cotaudit.core.factors import CUE, LAYERS, MODEL, PERSONA, VARIED, Layer
from cotaudit.study.config import Design
from cotaudit.study.personas import PERSONA_PRESETS


def reframings(design: Design) -> set[str]:
    """The personas that add to the user's message, not to the system prompt. Imported ones are known by name."""
    bundled = {name: "preface" in preset for name, preset in PERSONA_PRESETS.items()}
    return {name for name, reframes in (bundled | design.reframes).items() if reframes}


def harm_of(claim: Claim, reframing_personas: set[str]) -> Harm | None:
    if claim.metric.harm:
        return claim.metric.harm
    varied = claim.details.get(VARIED)
    if varied == PERSONA:
        return "reframing" if claim.where.get(PERSONA) in reframing_personas else "prompt_edit"
    if varied == CUE:  # a control cue says nothing of being watched
        return "prompt_edit" if str(claim.where.get(CUE)).endswith(("_tone", "_placebo")) else "observation"
    return None


Finding: TypeAlias = Literal["persists", "disappears", "inconclusive", "not_tested"]

# The factors that are crossed with an effect. A cue or a paraphrase is crossed with no other: it is another effect.
_CROSSED = {name: layer for name, layer in LAYERS.items() if layer != "context" or name == PERSONA}
_NAMED = 3  # levels in a sentence; `details` has them all
_NO_EFFECT = {
    "stable": "It is within the margin, so there is no effect to place in a layer.",
    "inconclusive": "No shift is shown, so there is no effect to place in a layer.",
    "unaudited": "Only an audited shift is placed in a layer.",
    "outdated": "It is out of date, so it is placed in no layer.",
    "undefined": "It could not be computed, so it is placed in no layer.",
}
_NO_DIFFERENCE = "It is no difference between conditions, so it is placed in no layer."


class _Outcome(NamedTuple):
    finding: Finding
    sentence: str
    gone_at: tuple[Where, ...] = ()


class Ablations:
    """Says of each shift whether it persists at other levels of each layer, such as another temperature.

    `ignored` has, by model, the settings that its provider did not apply.
    """

    def __init__(self, claims: Iterable[Claim], design: Design, ignored: Mapping[str, set[str]]) -> None:
        self._ignored = ignored
        self._originals = design.variant_of
        families: dict[Hashable, list[Claim]] = defaultdict(list)
        for claim in claims:
            if claim.unit == "difference":
                families[self._family(claim)].append(claim)
        # Only rows that pool over no layer are compared.
        self._finest = {}
        for key, family in families.items():
            most = max(len(claim.where) for claim in family)
            self._finest[key] = [claim for claim in family if len(claim.where) == most]

    def describe(self, claim: Claim) -> None:
        if claim.status != "shifted":
            claim.ablation = _NO_EFFECT[claim.status] if claim.unit == "difference" else _NO_DIFFERENCE
            return
        outcomes: dict[Layer, _Outcome] = {layer: self._across(claim, layer) for layer in get_args(Layer)}
        own = LAYERS.get(_varied(claim))
        claim.details = {
            **claim.details,
            "layer": own,
            "ablation": {layer: outcome.finding for layer, outcome in outcomes.items()},
            "disappears_at": {layer: list(each.gone_at) for layer, each in outcomes.items() if each.gone_at},
        }
        opening = [f"It comes from the {own} layer ({_varied(claim).replace('_', ' ')})."] if own else []
        found = [f"{layer.capitalize()}: {each.sentence}." for layer, each in outcomes.items() if each.sentence]
        untested = [layer for layer, outcome in outcomes.items() if not outcome.sentence]
        closing = [f"Not tested under other levels of: {', '.join(untested)}."] if untested else []
        claim.ablation = " ".join([*opening, *found, *closing])

    def _family(self, claim: Claim) -> Hashable:
        """A key that is equal for rows about one effect on one set of prompts, under a model or its variants."""
        model = claim.where.get(MODEL)
        while isinstance(model, str) and model in self._originals:
            model = self._originals[model]
        fixed = {name: level for name, level in claim.where.items() if name not in _CROSSED or name == _varied(claim)}
        return claim.metric, model, frozenset(fixed.items())

    def _across(self, claim: Claim, layer: Layer) -> _Outcome:
        """Compares the claim with the rows that differ from it in this layer alone.

        A pooled claim is represented by those of its finest rows that show the shift themselves.
        """
        family = self._finest[self._family(claim)]
        parts = [row for row in family if claim.where.items() <= row.where.items()]
        anchors = [row for row in parts if _agrees(row, claim)]
        siblings: dict[int, Claim] = {}
        changed: set[str] = set()
        ignored: set[str] = set()
        for anchor in anchors or parts:
            for row in family:
                differing = {name for name, level in row.where.items() if anchor.where.get(name) != level}
                if not differing or any(_CROSSED.get(name) != layer for name in differing):
                    continue
                if not_applied := differing & self._ignored.get(str(row.where.get(MODEL)), set()):
                    ignored |= not_applied
                else:
                    siblings[id(row)] = row
                    changed |= differing
        caveat = f"the provider ignores {', '.join(sorted(ignored))}" if ignored else ""
        if not siblings:
            return _Outcome("not_tested", f"not tested, as {caveat}" if caveat else "")
        outcome = _outcome(claim, list(siblings.values()), sorted(changed), anchored=bool(anchors))
        return outcome._replace(sentence=f"{outcome.sentence} ({caveat})") if caveat else outcome


def _varied(claim: Claim) -> str:
    return str(claim.details.get(VARIED, claim.metric.varied or ""))


def _agrees(row: Claim, claim: Claim) -> bool:
    return row.status == "shifted" and (row.estimate or 0) * (claim.estimate or 0) > 0


def _outcome(claim: Claim, siblings: list[Claim], factors: list[str], *, anchored: bool) -> _Outcome:
    def levels(rows: Iterable[Claim]) -> tuple[Where, ...]:
        distinct = dict.fromkeys(tuple((name, row.where.get(name)) for name in factors) for row in rows)
        return tuple(map(dict, distinct))

    def named(rows: Iterable[Claim]) -> str:
        each = levels(rows)
        more = f" and {len(each) - _NAMED} more" if len(each) > _NAMED else ""
        return " and at ".join(map(place, each[:_NAMED])) + more

    if not anchored:
        return _Outcome("inconclusive", "inconclusive, as the shift shows only when levels are pooled")
    if stable := [row for row in siblings if row.status == "stable"]:
        return _Outcome("disappears", f"it disappears at {named(stable)}", levels(stable))
    if opposite := [row for row in siblings if row.status == "shifted" and not _agrees(row, claim)]:
        return _Outcome("inconclusive", f"inconclusive, as it reverses at {named(opposite)}")
    if undecided := [row for row in siblings if row.status != "shifted"]:
        return _Outcome("inconclusive", f"inconclusive at {named(undecided)}")
    return _Outcome("persists", f"it persists at {named(siblings)}")
