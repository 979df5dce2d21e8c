"""Streams beside Vowpal Wabbit, as whole processes; threads; and the one-pass learners."""

import os
import resource
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import vowpalwabbit
import workloads
from workloads import COMPILED, VW, accuracy

import bolt

DEFAULT = COMPILED[0]
BOLT = f"{sys.executable} -m bolt"
MEMORY_CAP = 600 << 20  # of address space, of which Python and its libraries take half


def shell(line, folder, **options):
    """Run a command, and return its peak resident memory in MB."""
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        f"/usr/bin/time -o peak -f %M {line}", shell=True, cwd=folder, **output, **options
    ) as process:
        assert process.wait() == 0
    return int((folder / "peak").read_text()) / 1000


@pytest.mark.parametrize("name", [DEFAULT, "Vowpal Wabbit"])
@pytest.mark.parametrize(("passes", "flag"), [(1, "--stream"), (5, "--stream"), (5, "")])
def test_whole_process(race, folder, rcv1, passes, flag, name):
    vw, options = f"{sys.executable} -c '{VW}'", "--loss_function hinge --holdout_off -f m.vw"
    if name == DEFAULT:
        convert, predict = (
            f"{BOLT} convert train.svm train.rows",
            f"{BOLT} predict m.bolt test.svm > out",
        )
        train = (
            f"{BOLT} train train.{'svm' if passes == 1 else 'rows'} {flag} -E {passes} -m m.bolt"
        )
    else:
        convert, predict = (
            f"{vw} -d train.vw -c {options}",
            f"{vw} -d test.vw -t -i m.vw --binary -p out",
        )
        train = f"{vw} -d train.vw {options}" + " -c --passes 5" * (passes > 1)
    if passes > 1:
        shell(convert, folder)

    def quality(peak):
        shell(predict, folder)
        return f"{accuracy(np.loadtxt(folder / 'out'), rcv1)}, peak {peak:.0f} MB"

    title = "12: one streamed pass over 1 GB" if passes == 1 else f"13: five from the cache {flag}"
    race(
        title,
        name,
        partial(shell, train, folder),
        quality,
        cores=None,
        rounds=3 if name == DEFAULT else 2,
    )


@pytest.mark.parametrize("copies", [1, 10])
def test_under_a_memory_cap(race, folder, copies):
    """Nothing asks for a stream here: the cap does."""
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    line = f"{BOLT} train {' train.svm' * copies} -E 1 -m capped.bolt"
    work = partial(
        shell, line, folder, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    race(
        f"{copies} GB under a cap of 600 MB",
        DEFAULT,
        work,
        lambda peak: f"peak {peak:.0f} MB",
        cores=None,
        rounds=2,
    )


@pytest.fixture(scope="module")
def clicks():
    return workloads.clicks()


@pytest.mark.parametrize("mode", ["one thread", *COMPILED, "hogwild"])
@pytest.mark.parametrize("data", ["rcv1", "clicks"])
def test_two_threads(race, request, data, mode):
    X, y = request.getfixturevalue(data)[:2]
    options = {"threads": 1 if mode == "one thread" else 2, "hogwild": mode == "hogwild"}
    options["backend"] = mode if mode in COMPILED else DEFAULT
    loss, epochs = ("hinge", 5) if data == "rcv1" else ("log", 1)
    work = partial(bolt.SGD(loss, reg=1e-5, epochs=epochs, **options).train, X, y)
    quality = partial(workloads.objective, X=X, y=y, loss=loss)
    race(
        f"14: {data} on two threads",
        mode,
        work,
        quality,
        cores=options["threads"],
        rounds=7 if data == "rcv1" else 3,
    )


def lines_of(X, labels):
    bounds = zip(labels, X.indptr, X.indptr[1:], strict=False)
    pairs = [
        f"{column}:{value}"
        for column, value in zip(X.indices.tolist(), X.data.tolist(), strict=True)
    ]
    return [f"{label} | {' '.join(pairs[start:stop])}" for label, start, stop in bounds]


@pytest.mark.parametrize("name", ["Vowpal Wabbit", "AdaGrad", "FTRL", "PassiveAggressive"])
@pytest.mark.parametrize("data", ["a9a", "satimage", "abalone", "clicks"])
def test_one_default_pass(race, data, name):
    """For the accuracy. Vowpal Wabbit's time here includes Python's."""
    split = (
        workloads.split(*workloads.clicks(330_000), 300_000)
        if data == "clicks"
        else workloads.public(data)
    )
    order, classes = np.random.default_rng(0).permutation(len(split.y)), np.unique(split.y)
    regression = data == "abalone"
    many = len(classes) > 2 and not regression

    def by_vowpal_wabbit():
        model = vowpalwabbit.Workspace(f"--quiet -b 24 {f'--oaa {len(classes)}' * many}")
        for line in lines_of(
            split.X[order], (classes.searchsorted(split.y) + 1 if many else split.y)[order]
        ):
            model.learn(line)
        found = np.array(
            [model.predict(line) for line in lines_of(split.X_test, [""] * len(split.y_test))]
        )
        return found if regression else classes[found - 1] if many else np.sign(found)

    def by_bolt():
        loss = "epsilon_insensitive" if name == "PassiveAggressive" else "squared"
        trainer = getattr(bolt, name)(*[loss] * regression, epochs=1)
        return trainer.train(split.X, split.y).predict(split.X_test)

    def quality(found):
        return (
            f"R² {bolt.metrics.r2(split.y_test, found):.3f}"
            if regression
            else accuracy(found, split)
        )

    race(
        f"one default pass: {data}",
        name,
        by_vowpal_wabbit if "Vowpal" in name else by_bolt,
        quality,
        rounds=1,
    )
