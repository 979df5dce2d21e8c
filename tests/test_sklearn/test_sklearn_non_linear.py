"""The kernel maps and the neural networks against their originals."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import kernel_approximation, neural_network
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

from bolt.sklearn import MLPClassifier, MLPRegressor, Nystroem, RBFSampler

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = make_moons(150, noise=0.1, random_state=0)
WIDE = sp.random(60, 100, 0.3, "csr", rng=0)


@pytest.mark.parametrize("rows", [X, WIDE])
def test_the_sampler_approaches_the_kernel_and_shows_its_weights(rows):
    sampler = RBFSampler(gamma="scale", n_components=4001, random_state=0)
    features = sampler.fit_transform(rows)
    gamma = 1 / (rows.shape[1] * sp.csr_array(rows).toarray().var())
    assert np.abs(features @ features.T - rbf_kernel(rows, gamma=gamma)).max() < 0.07
    angles = rows @ sampler.random_weights_ + sampler.random_offset_
    assert np.allclose(features, np.sqrt(2 / 4001) * np.cos(angles), atol=1e-6)
    with pytest.raises(ValueError, match="does not take"):
        sampler.random_weights_ = angles


@pytest.mark.parametrize("options", [{}, {"gamma": 0.3}, {"kernel_params": {"gamma": 0.05}}])
def test_nystroem_has_the_same_landmarks_and_inner_products(options):
    ours, theirs = (
        cls(n_components=20, random_state=0, **options).fit(WIDE)
        for cls in (Nystroem, kernel_approximation.Nystroem)
    )
    assert np.array_equal(ours.component_indices_, theirs.component_indices_)
    own, other = ours.transform(WIDE), theirs.transform(WIDE)
    assert np.allclose(own @ own.T, other @ other.T, atol=1e-6)


def test_nystroem_leaves_other_kernels_to_the_original():
    ours = Nystroem(n_components=20, random_state=0).fit(WIDE).set_params(kernel="poly", degree=2)
    theirs = kernel_approximation.Nystroem(**ours.get_params())
    assert np.array_equal(ours.fit_transform(WIDE), theirs.fit_transform(WIDE))


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_net_starts_with_no_lean_toward_a_class(seed):
    rows = sp.random(50, 5000, 0.002, "csr", rng=0)
    net = MLPClassifier((100, 20), learning_rate_init=1e-12, max_iter=1, random_state=seed)
    assert np.allclose(net.fit(rows, np.arange(50) % 3).predict_proba(rows), 1 / 3)


@pytest.mark.parametrize("options", [{"beta_1": 0.8}, {"solver": "sgd", "activation": "tanh"}])
@pytest.mark.parametrize("cls", [MLPClassifier, MLPRegressor])
def test_from_the_same_weights_a_net_takes_the_same_steps(cls, options):
    options = options | {
        "hidden_layer_sizes": (7, 5),
        "alpha": 3.0,
        "shuffle": False,
        "random_state": 0,
    }
    options |= {"batch_size": 50, "max_iter": 1, "warm_start": True, "learning_rate_init": 1e-300}
    ours, theirs = (
        each(**options).fit(X, Y) for each in (cls, getattr(neural_network, cls.__name__))
    )
    ours.coefs_ = [each.copy() for each in theirs.coefs_]
    ours.intercepts_ = [each.copy() for each in theirs.intercepts_]
    assert np.allclose(ours.predict(X), theirs.predict(X))
    before = theirs.coefs_[0].copy()
    for net in (ours, theirs):
        net.set_params(learning_rate_init=1e-3, max_iter=100, tol=0).fit(X, Y)
    moved = np.abs(theirs.coefs_[0] - before).mean()
    assert np.abs(ours.coefs_[0] - theirs.coefs_[0]).mean() < 0.1 * moved
    assert (ours.n_iter_, ours.t_, ours.n_layers_) == (theirs.n_iter_, theirs.t_, theirs.n_layers_)


def test_a_net_stops_early_and_keeps_its_curves():
    net = MLPClassifier(learning_rate_init=0.05, early_stopping=True, tol=0.05, random_state=0)
    assert net.fit(X, Y).score(X, Y) > 0.95
    assert len(net.loss_curve_) == len(net.validation_scores_) == net.n_iter_ < 200
    hasty = MLPRegressor(tol=100.0, n_iter_no_change=3, learning_rate_init=1e-6, random_state=0)
    with pytest.warns(UserWarning, match="worse than a constant"):
        assert hasty.fit(X, Y).n_iter_ == 5


@pytest.mark.parametrize("width", [2, 5000])
def test_partial_fit_is_an_epoch(width):
    rows = sp.csr_array(X)
    rows.resize(150, width)
    whole, fed = MLPClassifier(max_iter=4, random_state=0), MLPClassifier(random_state=0)
    for _ in range(4):
        fed.partial_fit(rows, Y, classes=[0, 1])
    assert np.allclose(fed.predict_proba(rows), whole.fit(rows, Y).predict_proba(rows))
    assert fed.loss_curve_ == pytest.approx(whole.loss_curve_)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MLPClassifier(solver="lbfgs"), "solver='lbfgs'"),
        (MLPClassifier(solver="sgd", learning_rate="adaptive"), "learning_rate='adaptive'"),
        (MLPClassifier(beta_2=0.9), "beta_2"),
        (MLPRegressor("poisson"), "loss='poisson'"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(ValueError, match=f"does not take {message}"):
        estimator.fit(X, Y)
