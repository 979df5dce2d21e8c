"""Streamed runs that 0.4.0 left half done. Each takes `checkpoint` and `monitor`."""

import bolt
from bolt.features import Columns, HashText, TfIdf

from .inputs import rows, svmlight_file, text_file

COMMAND = "train rows.svm --stream --resume -m m.bolt"


def on_file(trainer, class_count, **options):
    return lambda **hooks: trainer.train(
        bolt.stream(svmlight_file(class_count)), **options, **hooks
    )


def pipeline(**hooks):
    features = Columns([("text", [HashText(n_features=256), TfIdf()])])
    trainer = bolt.Pipeline(features, bolt.SGD("log", epochs=3))
    return trainer.train(bolt.stream(text_file(), label="label"), **hooks)


STREAMED_RUNS = {
    "sgd": on_file(bolt.SGD("log", "elasticnet", 1e-3, average=True, epochs=4), 2),
    "ftrl": on_file(bolt.FTRL(class_weight={0: 2, 2: 0.5}, epochs=4), 3, classes=[0, 1, 2]),
    "ova-sgd": on_file(bolt.OVA(bolt.SGD("log", tol=0.01)), 3, validation=rows(100, 3, seed=5)),
    "ova-pegasos": on_file(bolt.OVA(bolt.PEGASOS("log", 0.01, epochs=4)), 3),
    "mlp": on_file(bolt.MLP(6, "tanh", step=0.02, epochs=4), 3),
}
