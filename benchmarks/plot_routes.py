"""Draw accuracy against time: `python benchmarks/plot_routes.py docs/routes.svg`."""

import sys
from time import perf_counter

import matplotlib.pyplot as plt
import nonlinear_data
from sklearn.svm import SVC

import bolt
from bolt import features

ROWS = 20_000


def through(*steps, C=10):
    return bolt.Pipeline(*steps, bolt.SGD("squared_hinge", reg=1 / (C * ROWS), epochs=5)).train


ROUTES = {
    "linear": [bolt.MaxentSGD(epochs=epochs).train for epochs in (2, 10)],
    "rbf": [through(features.RandomFourier(n)) for n in (512, 2048, 8192)],
    "nystroem": [through(features.Nystroem(n)) for n in (256, 1024, 2048)],
    "poly": [through(features.TensorSketch(n)) for n in (1024, 4096)],
    "net": [through(features.RandomNet(n)) for n in (1024, 4096)],
    "chi2": [through(features.AdditiveChi2(), C=0.01)],
    "bins": [through(features.Bins(4), C=0.01)],
    "forest": [through(features.Forest(n), C=1) for n in (20, 100)],
    "mlp": [bolt.MLP(epochs=epochs).train for epochs in (2, 5, 20)],
    "exact kernel SVM": [SVC(C=10, cache_size=2000).fit],
}


def measure(fit, data):
    """Return the seconds to train and to predict 2,000 rows, and the accuracy on all 10,000."""
    began = perf_counter()
    model = fit(data.X[:ROWS], data.y[:ROWS])
    model.predict(data.X_test[:2000])
    seconds = perf_counter() - began
    return seconds, 100 * (model.predict(data.X_test) == data.y_test).mean()


def main(path):
    data = nonlinear_data.fashion()
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "bolt"}
    figure, axes = plt.subplots(figsize=(7.5, 4.5), layout="constrained")
    measure(through(features.Forest(1)), data)  # so that no route is timed importing
    for name, fits in ROUTES.items():
        points = [measure(fit, data) for fit in fits]
        print(name, *(f"{seconds:.2f} s {accuracy:.1f}%;" for seconds, accuracy in points))
        [line] = axes.plot(*zip(*points, strict=True), marker="o")
        is_left = name in ("exact kernel SVM", "forest", "net", "rbf")
        side = {"ha": "right", "xytext": (-5, 4)} if is_left else {"xytext": (7, 0)}
        axes.annotate(name, points[-1], textcoords="offset points", color=line.get_color(), **side)
    axes.set(xscale="log", xlabel="seconds to train, and to predict 2,000 rows")
    axes.set(ylabel="test accuracy, %", title=f"{ROWS:,} rows of Fashion-MNIST")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="#e2e2e2")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(sys.argv[1])
