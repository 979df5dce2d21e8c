"""Textbook versions of the algorithms: dense, float64, and with nothing put off until later."""

import numpy as np
from scipy.special import softmax


def loss(name, z, y, epsilon=0.1):
    error = abs(z - y)
    return {
        "hinge": max(0, 1 - y * z),
        "squared_hinge": max(0, 1 - y * z) ** 2,
        "modified_huber": max(0, 1 - y * z) ** 2 if y * z >= -1 else -4 * y * z,
        "log": np.logaddexp(0, -y * z),
        "squared": error**2 / 2,
        "huber": error**2 / 2 if error <= epsilon else epsilon * error - epsilon**2 / 2,
        "epsilon_insensitive": max(0, error - epsilon),
        "squared_epsilon_insensitive": max(0, error - epsilon) ** 2,
        "perceptron_criterion": max(0, -y * z),
    }[name]


def derivative(name, z, y, epsilon=0.1):
    return {
        "hinge": -y * (y * z < 1),
        "squared_hinge": -2 * y * max(0, 1 - y * z),
        "modified_huber": -2 * y * min(max(0, 1 - y * z), 2),
        "log": -y * np.exp(-np.logaddexp(0, y * z)),
        "squared": z - y,
        "huber": min(max(z - y, -epsilon), epsilon),
        "epsilon_insensitive": np.sign(z - y) * (abs(z - y) > epsilon),
        "squared_epsilon_insensitive": 2 * np.sign(z - y) * max(0, abs(z - y) - epsilon),
        "perceptron_criterion": -y * (y * z <= 0),
    }[name]


def adaptive(X, y, name, step, beta, l1, l2):
    """FTRL-Proximal as in its paper, on columns divided by their largest value so far."""
    largest, squares, z, unit_w = np.zeros((4, X.shape[1]))
    b = bias_squares = lengths = 0.0
    for t, (row, target) in enumerate(zip(X, y, strict=True), 1):
        largest = np.maximum(largest, abs(row))
        x, seen = row / np.where(largest > 0, largest, 1), row != 0
        lengths += x @ x + 1
        gamma, score = step * np.sqrt(t / lengths), unit_w @ x + b
        if abs(g := derivative(name, score, target)) <= 1e-4:
            continue
        last, squares, bias_squares = np.sqrt(squares), squares + (g * x) ** 2, bias_squares + g**2
        rates, bias_rate = 1 / (beta + np.sqrt(squares)), 1 / (beta + np.sqrt(bias_squares))
        g = implicit_slope(name, score, target, gamma * (x * x @ rates + bias_rate))
        z += gamma * g * x - (np.sqrt(squares) - last) * unit_w
        new = -np.sign(z) * np.maximum(abs(z) - gamma * l1, 0) / (1 / rates + gamma * l2)
        unit_w, b = np.where(seen, new, unit_w), b - gamma * g * bias_rate
    return unit_w / largest, b


def implicit_slope(name, z, y, h):
    """Solve g = loss'(z - h·g): by one Newton step for log, and otherwise by bisection."""
    slope = derivative(name, z, y)
    if name == "perceptron_criterion":  # its steps are whole
        return slope
    if name == "log":
        return slope / (1 + h * abs(slope) * (1 - abs(slope)))
    low, high = sorted((0.0, slope))
    for _ in range(55 if slope else 0):
        middle = (low + high) / 2
        low, high = (
            (low, middle) if middle > derivative(name, z - h * middle, y) else (middle, high)
        )
    return (low + high) / 2


def cumulative_l1(w, owed, paid):
    """Tsuruoka et al.'s penalty, on every weight. `paid` is updated in place."""
    new = np.where(w > 0, np.maximum(0, w - (owed + paid)), np.minimum(0, w + (owed - paid)))
    paid += new - w
    return new


def learning_rates(t, step, reg, planned):
    slowing = 1 if planned else np.sqrt(1 + t / 1000)
    remaining = 1 - t / planned if planned else 1
    eta = 1 / (slowing / step + reg * t)
    return remaining * eta, remaining * max(0.1 * eta, step / (t + 1))


def late_average(iterates):
    return np.average(iterates, axis=0, weights=np.arange(1.0, len(iterates) + 1) ** 3)


def sgd(X, y, order, weights, *, name, l1, l2, step, planned, bias, average):
    w, paid, owed, b, iterates = np.zeros(X.shape[1]), np.zeros(X.shape[1]), 0.0, 0.0, []
    for t, i in enumerate(order):
        eta, bias_eta = learning_rates(t, step, l1 + l2, len(order) if planned else 0)
        bias_eta *= bias
        h = weights[i] * (eta * X[i] @ X[i] + bias_eta)
        slope = weights[i] * implicit_slope(name, w @ X[i] + b, y[i], h)
        owed += eta * l1
        w, b = cumulative_l1(w - eta * slope * X[i], owed, paid), b - bias_eta * slope
        w, paid, owed = (each / (1 + eta * l2) for each in (w, paid, owed))
        iterates.append([*(w - paid), owed, b])
    *unpenalised, owed, b = late_average(iterates) if average else iterates[-1]
    return np.sign(unpenalised) * np.maximum(np.abs(unpenalised) - owed, 0), b


def pegasos(X, y, batches, weights, *, name, reg, bias, average):
    w, b, iterates, idle = np.zeros(X.shape[1]), 0.0, [], []
    for t, batch in enumerate(batches, 1):
        bias_eta, scores = bias / np.sqrt(t), X @ w + b
        gradient = np.mean(
            [weights[i] * derivative(name, scores[i], y[i]) * X[i] for i in batch], 0
        )
        pulls = [implicit_slope(name, scores[i], y[i], weights[i] * bias_eta) for i in batch]
        w, b = (
            (1 - 1 / t) * w - gradient / (reg * t),
            b - bias_eta * np.mean(weights[batch] * pulls),
        )
        idle += [weights[i] * loss(name, 0, y[i]) for i in batch]
        radius = np.sqrt(np.mean(idle) / reg)
        w *= radius / max(np.linalg.norm(w), radius)
        iterates.append([*w, b])
    *w, b = late_average(iterates) if average else iterates[-1]
    return np.array(w), b


def maxent(X, targets, order, weights, *, l1, l2, step, average):
    """`targets` has a row of probabilities for each example. The schedule is open."""
    W, b = np.zeros((X.shape[1], targets.shape[1])), np.zeros(targets.shape[1])
    paid, owed, iterates = np.zeros_like(W), 0.0, []
    for t, i in enumerate(order):
        eta, bias_eta = learning_rates(t, step, l1 + l2, 0)
        p = softmax(X[i] @ W + b)
        g, hessian = (
            targets[i].sum() * p - targets[i],
            targets[i].sum() * (np.diag(p) - np.outer(p, p)),
        )
        if g.any():
            h = weights[i] * (eta * X[i] @ X[i] + bias_eta)
            g *= weights[i] / (1 + h * g @ hessian @ g / (g @ g))
        owed += eta * l1
        W, b = cumulative_l1(W - eta * np.outer(X[i], g), owed, paid), b - bias_eta * g
        W, paid, owed = (each / (1 + eta * l2) for each in (W, paid, owed))
        iterates.append((W - paid, owed, b))
    unpenalised, owed, b = (
        map(late_average, zip(*iterates, strict=True)) if average else iterates[-1]
    )
    return np.sign(unpenalised) * np.maximum(np.abs(unpenalised) - owed, 0), b


def perceptron(X, held, order, weights):
    """`held` is true where a row has a class."""
    W, b, iterates = np.zeros((X.shape[1], held.shape[1])), np.zeros(held.shape[1]), []
    for t, i in enumerate(order, 1):
        scores = X[i] @ W + b
        right, wrong = np.where(held[i], scores, np.inf), np.where(held[i], -np.inf, scores)
        if right.min() <= wrong.max():
            move = weights[i] * (np.eye(len(b))[right.argmin()] - np.eye(len(b))[wrong.argmax()])
            W, b = W + np.outer(X[i], move), b + 0.1 * np.sum(X[order[:t]] ** 2) / t * move
        iterates.append((W, b))
    return [np.mean(each, axis=0) for each in zip(*iterates, strict=True)]
