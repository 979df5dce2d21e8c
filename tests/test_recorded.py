"""The same data, options and seed give the model that 0.4.0 gave."""

import json

import pytest
from recorded import SCORES
from recorded.runs import EXACT_TOL, RUNS, assert_as_recorded

RECORDED = json.loads(SCORES.read_text())
IN_FLOAT32 = {"sgd-float32", "text", "random-fourier"}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_the_recorded_model(name, in_a_folder):
    model, recorded = RUNS[name](), RECORDED[name]
    if name == "ova-pegasos-stream":  # in 0.4.0, a class was only near its two-class run
        assert_as_recorded(name, model, recorded, 0.1)
    elif recorded["objective"] is None:
        assert_as_recorded(name, model, recorded, 1e-4 if name in IN_FLOAT32 else 1e-7)
    else:  # any solver may stop anywhere within its tolerance, where weights vary as its root
        assert model.solution.objective == pytest.approx(recorded["objective"], rel=2 * EXACT_TOL)
        assert_as_recorded(name, model, recorded, 5 * EXACT_TOL**0.5)
