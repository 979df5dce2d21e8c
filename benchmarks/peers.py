"""One way to ask Bolt, or a peer, for the same work."""

from sklearn.linear_model import SGDClassifier

import bolt

SKLEARN = "scikit-learn"


def sgd(name, loss="hinge", reg=1e-5, epochs=5, **options):
    """Return what fits a model to (X, y)."""
    if name != SKLEARN:
        return bolt.SGD(loss, reg=reg, epochs=epochs, backend=name, **options).train
    loss = "log_loss" if loss == "log" else loss
    return SGDClassifier(loss, alpha=reg, max_iter=epochs, tol=None, random_state=0, **options).fit
