import errno
import os
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, parts_of, problem, python, rewrite

import bolt


@pytest.fixture
def saved(tmp_path):
    model = bolt.SGD("log", schedule="open").train(*problem())
    model.save(tmp_path / "m.bolt")
    return model, tmp_path / "m.bolt"


def test_the_documented_layout(tmp_path):
    model = bolt.SGD().train(*problem())
    model.save(tmp_path / "m")
    document, arrays = parts_of(tmp_path / "m")
    weights = document["model"]["weights"]
    z = np.frombuffer(arrays, weights["z"]["dtype"], 12, weights["z"]["offset"])
    np.testing.assert_allclose(weights["pending"]["scale"] * z, model.w)


def test_the_same_run_gives_the_same_bytes(saved, tmp_path):
    bolt.SGD("log", schedule="open").train(*problem()).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved[1].read_bytes()


def test_mostly_zero_weights_make_a_small_file(tmp_path):
    X, y = problem()
    model = bolt.SGD().train(sp.hstack([sp.csr_array(X), sp.csr_array((120, 10**6))]), y)
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 10_000
    assert_same_model(model, bolt.load_model(tmp_path / "m"))


def test_any_truncation_or_changed_byte_is_noticed(saved):
    path = saved[1]
    content = path.read_bytes()
    for i in [*range(60), *range(60, len(content), 13), len(content) - 1]:
        for damaged in (content[:i], content[:i] + bytes([content[i] ^ 1]) + content[i + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(bolt.ModelFileError, match=r"truncated or altered|not a Bolt model"):
                bolt.load_model(path)


def test_a_pickle_is_not_a_model_file(saved, write):
    with pytest.raises(bolt.ModelFileError, match="not a Bolt model"):
        bolt.load_model(write(pickle.dumps(saved[0])))


def test_a_newer_format_says_to_upgrade(saved):
    rewrite(saved[1], *parts_of(saved[1]), version=2)
    with pytest.raises(bolt.ModelFileError, match=r"format 2.*upgrade"):
        bolt.load_model(saved[1])


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("kind", "forest"),
        ("classes", None),
        ("classes", [1]),
        ("classes", [1, 2, 3]),
        ("classes.dtype", "|O"),
        ("objective.loss", "other"),
        ("objective.epsilon", "text"),
        ("weights.n_features", 10**6),
        ("weights.sums", None),
        ("weights.z.offset", 10**9),
        ("weights.z.dtype", "<i8"),
        (
            "weights.z",
            {
                "$sparse": [10**15],
                "places": [],
                "values": {"$array": [0], "dtype": "<f8", "offset": 0},
            },
        ),
        ("weights.pending.scale", 0.0),
        ("training.class_weights", [1.0]),
        ("training", {}),
    ],
)
def test_a_well_summed_file_that_makes_no_sense_is_refused(saved, place, value):
    document, arrays = parts_of(saved[1])
    *parents, last = place.split(".")
    node = document["model"]
    for key in parents:
        node = node[key]
    node[last] = value
    rewrite(saved[1], document, arrays)
    with pytest.raises(bolt.ModelFileError):
        bolt.load_model(saved[1])


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved[1].read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.bolt"):
        bolt.SGD().train(*problem()).save(saved[1])
    assert saved[1].read_bytes() == before
    assert list(saved[1].parent.iterdir()) == [saved[1]]


def test_a_kill_while_saving_leaves_the_old_file(saved):
    script = (
        "import bolt, os, sys; os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "bolt.SGD().train([[1.], [-1.]], [1, 0]).save(sys.argv[1])"
    )
    assert python("-c", script, saved[1]).returncode == -9
    assert_same_model(saved[0], bolt.load_model(saved[1]))


def test_saving_keeps_a_link_and_the_permissions(saved, tmp_path):
    (link := tmp_path / "link").symlink_to(saved[1])
    saved[1].chmod(0o600)
    bolt.SGD().train(*problem()).save(link)
    assert link.is_symlink()
    assert saved[1].stat().st_mode & 0o777 == 0o600
    assert bolt.load_model(saved[1]).loss == "hinge"


def test_labels_that_only_pickle_can_hold(tmp_path):
    model = bolt.SGD().train([[1.0], [-1.0]], [Fraction(1, 3), Fraction(2, 3)])
    assert pickle.loads(pickle.dumps(model)).predict_one([5.0]) == Fraction(1, 3)
    with pytest.raises(TypeError, match="not Fraction"):
        model.save(tmp_path / "m")


@pytest.mark.parametrize("loss", ["log", "modified_huber"])
def test_probabilities_of_extreme_scores(loss):
    model = bolt.SGD(loss).train([[1.0], [-1.0]], [1, 0])
    chances = model.predict_proba([[-1e4], [-0.01], [0.01], [1e4]])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[0, 1] == 0 < chances[1, 1] < chances[2, 1] < chances[3, 1] == 1


def test_the_hinge_gives_no_probabilities():
    with pytest.raises(ValueError, match="train with log"):
        bolt.SGD().train(*problem()).predict_proba(problem()[0])
