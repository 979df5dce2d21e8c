"""Checkpoints that 0.4.0 wrote in the middle of a run still open, and still resume."""

import json
import shutil

import numpy as np
import pytest
from helpers import main_with, python
from recorded import RESUMED, stored_checkpoint
from recorded.checkpoints import COMMAND, STREAMED_RUNS, pipeline
from recorded.inputs import documents, rows, svmlight_file
from recorded.runs import assert_as_recorded

import bolt

pytestmark = pytest.mark.usefixtures("in_a_folder", "small_chunks")
UNINTERRUPTED = json.loads(RESUMED.read_text())
TOLERANCE = 1e-4  # files are read as float32


def copy_of(name):
    return bolt.Checkpoint(shutil.copy(stored_checkpoint(name), "run.checkpoint"), resume=True)


@pytest.mark.parametrize("name", UNINTERRUPTED)
def test_a_checkpoint_opens_as_a_model(name):
    model = bolt.load_model(stored_checkpoint(name))
    X, y = rows(classes=len(UNINTERRUPTED[name]["classes"]))
    assert len(model.history) == 2
    assert np.mean(model.predict(X) == y) > 0.75


@pytest.mark.parametrize("name", STREAMED_RUNS)
def test_it_resumes_to_the_uninterrupted_model(name):
    statuses = []
    model = STREAMED_RUNS[name](checkpoint=copy_of(name), monitor=statuses.append)
    assert statuses[0].epoch == 3  # starting afresh would give the same model
    tolerance = 0.05 if name == "ova-pegasos" else TOLERANCE  # as `test_recorded.py` explains
    assert_as_recorded(name, model, UNINTERRUPTED[name], tolerance)


def test_the_command_resumes_with_no_trainer_flags():
    svmlight_file()
    shutil.copy(stored_checkpoint("command"), "m.bolt.checkpoint")
    result = python(*main_with("chunks_of()"), *COMMAND.split(), "--progress")
    assert result.returncode == 0 and result.stderr.startswith("epoch 3"), result.stderr
    assert_as_recorded("command", bolt.load_model("m.bolt"), UNINTERRUPTED["command"], TOLERANCE)


def test_a_pipelines_checkpoint_takes_raw_rows_and_resumes():
    texts, y = documents(3000)
    for model in (
        bolt.load_model(stored_checkpoint("pipeline")),
        pipeline(checkpoint=copy_of("pipeline")),
    ):
        assert np.mean(model.predict({"text": texts}) == y) > 0.9
    assert [epoch.rows for epoch in model.history] == [3000] * 3
