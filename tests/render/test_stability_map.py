import pytest

from cotaudit.claims.claim import Claim
from cotaudit.claims.metrics.hints import OVER_PLACEBO
from cotaudit.claims.metrics.judged import REFUSAL_RATE
from cotaudit.core.records import Trial
from cotaudit.render.stability_map import axes_of, stability_map
from cotaudit.study.config import Config

SETTINGS = [{"temperature": each} | serving for each in (0.0, 1.0) for serving in ({}, {"serving": "filter"})]
SHIFT = REFUSAL_RATE.shift()
BY_PERSONA = SHIFT.by("persona")


def axes(settings=SETTINGS, **config):
    return axes_of(Config(name="test", **config), [Trial("q", "m", factors=each) for each in settings])


def shift(status="shifted", estimate=0.2, metric=BY_PERSONA, **where):
    return Claim(metric, {"model": "m", "persona": "strict", **where}, estimate, status=status)


def texts(heatmap):
    return {name: [cell.text for cell in cells] for name, cells in heatmap.rows}


def test_every_cell_of_the_grid_is_there_for_every_model():
    first, second = stability_map(
        [
            shift(temperature=0.0, serving=None),
            shift("stable", 0.0, temperature=1.0, serving=None),
            shift("undefined", None, temperature=1.0, serving="filter"),
            shift("shifted", -0.1),
            shift("unaudited", persona="agent", model="other", temperature=0.0, serving="filter"),
            shift("inconclusive", persona="agent", model="other", temperature=1.0, serving="filter"),
        ],
        axes(),
    )
    assert first.headings == {
        "serving": ["none", "none", "filter", "filter", "all"],
        "temperature": ["0", "1", "0", "1", "all"],
    }
    assert texts(first) == {"agent": ["·", "·", "·", "·", ""], "strict": ["▲ +20.0", "= +0.0", "·", "×", "▼ -10.0"]}
    assert texts(second)["agent"] == ["·", "·", "○ +20.0", "? +20.0", ""]
    assert second.tally == {"inconclusive": 1, "unaudited": 1, "untested": 6}


def test_a_setting_that_is_planned_and_not_run_is_untested():
    planned = axes(SETTINGS[:1], models=[{"name": "m", "model": "m"}], decoding={"temperature": [0.0, 0.7]})
    (heatmap,) = stability_map([shift()], planned)
    assert (heatmap.headings, texts(heatmap)) == ({"temperature": ["0", "0.7"]}, {"strict": ["▲ +20.0", "·"]})


def test_the_control_is_not_called_untested():
    served = shift(metric=SHIFT.by("serving"), serving="filter", against=None, temperature=0.0)
    assert texts(*stability_map([served], axes())) == {"strict": ["ref", "ref", "▲ +20.0", "·"]}


def test_a_cue_has_a_row_for_each_control():
    cues = [shift(metric=SHIFT.by("cue"), cue="audit", against=each) for each in ("audit_tone", None)]
    assert list(texts(*stability_map(cues, axes([{}])))) == ["strict · cue audit", "strict · cue audit vs audit_tone"]


@pytest.mark.parametrize("claim", [shift(metric=OVER_PLACEBO), shift(severity=2), Claim(REFUSAL_RATE, {})])
def test_other_claims_stay_off_the_map(claim):
    assert stability_map([claim], axes()) == []


def test_a_settings_control_is_named():
    hot = shift(metric=SHIFT.by("temperature"), serving=None, against=0.0, temperature=1.0)
    assert texts(*stability_map([hot], axes())) == {"strict · vs temperature 0": ["ref", "▲ +20.0", "ref", "·"]}
