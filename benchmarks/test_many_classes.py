"""Many classes, beside scikit-learn's SGD."""

import numpy as np
import pytest
import workloads
from peers import SKLEARN
from sklearn.linear_model import Perceptron, SGDClassifier
from workloads import COMPILED, accuracy

import bolt
from bolt.data.synthetic import topic_documents

CONTESTANTS = [*COMPILED, SKLEARN]
PROBLEMS = {
    "topics, 53 classes": lambda: workloads.split(*topic_documents(200_000, 53), 180_000),
    "3 classes": lambda: workloads.split(*topic_documents(200_000, 3), 180_000),
    "20 classes": lambda: workloads.split(*topic_documents(60_000, 20), 50_000),
    "200 classes": lambda: workloads.split(*topic_documents(35_000, 200), 30_000),
    "1,000 classes": lambda: workloads.split(*topic_documents(25_000, 1000), 20_000),
    "dense, 60,000 x 784, 10 classes": lambda: workloads.gaussian(60_000, 784, classes=10),
    "dense, 100,000 x 20, 5 classes": lambda: workloads.gaussian(100_000, 20, classes=5),
}
FIVE_EPOCHS = {"max_iter": 5, "tol": None, "random_state": 0}
# The peer has no softmax by SGD, and no many-class perceptron, so its nearest stand in.
ALGORITHMS = {
    "One-versus-all hinge": (bolt.SGD, SGDClassifier(alpha=1e-5, **FIVE_EPOCHS)),
    "Maxent": (bolt.MaxentSGD, SGDClassifier("log_loss", alpha=1e-5, **FIVE_EPOCHS)),
    "Perceptron": (bolt.AveragedPerceptron, Perceptron(**FIVE_EPOCHS)),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def problem(request):
    return request.param, PROBLEMS[request.param]()


@pytest.mark.parametrize("name", CONTESTANTS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_train(race, problem, algorithm, name):
    (title, data), (ours, theirs) = problem, ALGORITHMS[algorithm]
    if algorithm != "One-versus-all hinge" and not title.startswith(("20 ", "3 ", "dense")):
        pytest.skip("the peer takes minutes on the larger problems")
    fit = theirs.fit if name == SKLEARN else ours(epochs=5, backend=name).train
    race(
        f"{algorithm}, 5 epochs: {title}",
        name,
        lambda: fit(data.X, data.y),
        lambda model: accuracy(model.predict(data.X_test), data),
        rounds=1 if name == SKLEARN else 3,
    )


@pytest.mark.parametrize("name", CONTESTANTS)
def test_predict(race, problem, name):
    title, data = problem
    model = bolt.SGD(epochs=1, backend=COMPILED[0] if name == SKLEARN else name).train(
        data.X, data.y
    )
    if name == SKLEARN:  # the same weights, in the layout that its own training gives them
        peer = SGDClassifier()
        peer.coef_, peer.classes_ = np.ascontiguousarray(model.w.T), model.classes
        peer.intercept_, model = model.b.astype(data.X.dtype), peer
    race(
        f"Predict, every core: {title}", name, lambda: model.predict(data.X), cores=None, rounds=10
    )
