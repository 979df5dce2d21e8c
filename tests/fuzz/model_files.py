"""Model files, checkpoints and LIBLINEAR's models. Every model in `tests/models` is a seed."""

import hashlib
import json
import struct
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from click import ClickException
from click.testing import CliRunner

import bolt
from bolt.cli import bolt as command_line
from bolt.model.container import MAGIC

from .row_files import STORED
from .tools import damaged, damaged_document, refusals, written

DOCUMENTS = ["Très bon film, take 1", "awful", "so-so"]
TABLE = [{"review": text, "city": "x", "price": 0.5} for text in DOCUMENTS]
MEMORY = 1 << 28  # that a case's model may take


def resealed(rng, content):
    """Damage a model file's document or arrays, and mend its length and checksum."""
    length = struct.unpack_from("<Q", content, 12)[0]
    text, arrays = content[20 : 20 + length], content[20 + length : -32]
    if (way := rng.random()) < 0.75:
        text = json.dumps(damaged_document(rng, json.loads(text))).encode()
    elif way < 0.8:
        text = damaged(rng, text)
    else:
        arrays = damaged(rng, arrays, resizes=way < 0.85)
    text += b" " * (-(20 + len(text)) % 64)
    content = content[:12] + struct.pack("<Q", len(text)) + text + arrays
    return content + hashlib.sha256(content).digest()


def matrix(width):
    X = sp.csr_array(np.cos(np.arange(18)).reshape(3, 6) ** 2)
    X.resize((3, width))
    return X


def carry_on(model, X, original):
    kind, classes = getattr(bolt, original.training.trainer), original.classes
    names = {field.name for field in fields(kind) if field.init} & original.training.options.keys()
    options = {name: original.training.options[name] for name in names}
    options |= {name: 2 for name in ("epochs", "max_iter") if name in options}
    y = [0.5, 1, 2] if classes is None else classes[[0, 1, -1]].tolist()
    kind(**options).train(X, [[label] for label in y] if original.multilabel else y, model=model)


def save_again(model, X, original):
    model.save("again.bolt")
    again = bolt.load_model("again.bolt")
    np.testing.assert_array_equal(again.decision_function(X), model.decision_function(X))


def score_by_hand(model, X, original):
    scores, w = model.decision_function(X), model.w
    if not model.features and not sp.issparse(w) and np.abs(w).max(initial=0) < 1e6:
        np.testing.assert_allclose(scores, X @ w + model.b, 1e-3, 1e-3 * np.abs(w).max())


def on_the_command_line(model, X, original):
    rows = b"review,city,price\ngood,x,1\n" if isinstance(X, list) else b"1 1:1 2:1\n"
    model.save("again.bolt")
    path = written("rows.csv" if isinstance(X, list) else "rows.svm", rows)
    for arguments in (["inspect", "again.bolt"], ["predict", "again.bolt", path]):
        outcome = CliRunner().invoke(command_line, arguments, standalone_mode=False)
        if not isinstance(outcome.exception, ClickException | None):
            raise outcome.exception


USES = (
    lambda model, X, _: model.predict(X),
    lambda model, X, _: model.predict_proba(X),
    lambda model, X, _: model.predict_top(X, 2),
    lambda model, X, _: model.predict_one(X[0] if isinstance(X, list) else X[:1]),
    lambda model, X, _: model.explain(X[0] if isinstance(X, list) else X[:1]),
    lambda model, X, _: model.abstains(X),
    lambda model, X, _: model.transform(X),
    lambda model, X, _: (model.top_features(2), repr(model), model.support),
    lambda model, X, _: model.solution and model.solution.rows < MEMORY and model.alpha,
    lambda model, X, _: model.pruned(keep=2).predict(X),
    score_by_hand,
    save_again,
    on_the_command_line,
    carry_on,
)


@cache
def stored_models():
    """Return each stored model's bytes, itself, rows that it takes, and the uses that it has."""
    seeds = []
    for path in sorted(STORED.iterdir()):
        if path.is_file() and (content := path.read_bytes()).startswith(MAGIC):
            original = bolt.load_model(path)
            first = (*getattr(original, "features", ()), None)[0]
            width = getattr(first, "width", None) or getattr(original, "n_features", 6)
            inputs = [matrix(width), TABLE, DOCUMENTS]
            trials = [(X, [use for use in USES if works(use, path, X)]) for X in inputs]
            X, uses = max(trials, key=lambda trial: len(trial[1]))
            assert len(uses) > 1, f"no input here suits {path.name}"
            seeds.append((content, original, X, uses))
    return seeds


def works(use, path, X):
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        use(bolt.load_model(path), X, bolt.load_model(path))
        return True
    return False


def little_memory():
    return patch("bolt.model.container.memory_limit", lambda: MEMORY)


def model_file(rng):
    content, original, X, uses = rng.choice(stored_models())
    if rng.random() < 0.1:
        altered = damaged(rng, content)
        with refusals(bolt.ModelFileError):
            bolt.load_model(written("model.bolt", altered))
        assert altered == content
        return
    with little_memory(), refusals(bolt.ModelFileError):
        model = bolt.load_model(written("model.bolt", resealed(rng, content)))
    for use in uses:
        try:
            use(model, X, original)
        except (MemoryError, ValueError) as error:
            if not is_bolts_own(error):
                raise


def is_bolts_own(error):
    """Tell whether an error comes from a `raise` in Bolt, and not from within a library."""
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    source = Path(trace.tb_frame.f_code.co_filename)
    line = source.is_file() and source.read_text("utf-8").splitlines()[trace.tb_lineno - 1]
    return trace.tb_frame.f_globals["__name__"].startswith("bolt") and "raise " in line


class Enough(Exception):
    pass


def train_briefly(trainer, validates, windows):
    def monitor(status):
        if not next(windows, 0):
            raise Enough

    held = bolt.load("rows.svm") if validates else None
    saving = bolt.Checkpoint("run.checkpoint", seconds=0, resume=True)
    with suppress(Enough):
        trainer.train(bolt.stream("rows.svm"), validation=held, checkpoint=saving, monitor=monitor)


def checkpoint(rng):
    labels = rng.choice([b"12", b"123"])
    written("rows.svm", b"".join(b"%c 1:1 %c:2\n" % (label, label + 1) for label in labels * 3))
    Path("run.checkpoint").unlink(missing_ok=True)
    trainers = [bolt.SGD(epochs=5, average=True), bolt.FTRL(epochs=5), bolt.PEGASOS(epochs=5)]
    trainer, validates = rng.choice(trainers), rng.random() < 0.5
    train_briefly(trainer, validates, iter([1, 1]))
    written("run.checkpoint", resealed(rng, Path("run.checkpoint").read_bytes()))
    try:
        with little_memory():
            train_briefly(trainer, validates, iter([1] * 6))
    except (MemoryError, ValueError) as error:
        with refusals(type(error) if is_bolts_own(error) else bolt.DataError):
            raise


def liblinear_model(rng):
    solver = rng.choice(["L2R_LR", "MCSVM_CS", "L2R_L2LOSS_SVR", "ONECLASS_SVM"])
    labels = rng.sample([-1, 1, 5], rng.choice([2, 3])) if "SV" not in solver[-3:] else []
    features, bias = rng.randrange(1, 4), rng.choice([-1, 1, 2.5])
    columns = len(labels) if len(labels) > 2 or solver == "MCSVM_CS" else 1
    header = [f"solver_type {solver}", f"nr_class {len(labels) or 2}"]
    header += [" ".join(map(str, ["label", *labels]))] * bool(labels)
    header += [f"nr_feature {features}", f"bias {bias}", *["rho 0.25"] * ("ONE" in solver), "w"]
    rows = [[rng.uniform(-9, 9) for _ in range(columns)] for _ in range(features + (bias >= 0))]
    whole = "\n".join([*header, *(" ".join(map(repr, row)) + " " for row in rows), ""]).encode()
    text = rng.choice([whole, whole[: rng.randrange(len(whole))], *[damaged(rng, whole)] * 4])
    with refusals(bolt.ModelFileError if text != whole else ()):
        model = bolt.load_liblinear(written("model.txt", text), zero_based=True)
    words = text.decode("utf-8-sig").split()
    assert not whole.startswith(text) or words == whole.decode().split()
    written_weights = np.abs(np.array(words[words.index("w") + 1 :], float))
    assert sorted(np.abs(model.w).ravel()) == sorted(written_weights[: model.w.size])
    with refusals():
        model.predict(np.ones((1, model.n_features)))


TARGETS = (model_file, checkpoint, liblinear_model)
