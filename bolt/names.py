"""The names that users give to trainers and choices. It imports nothing, for quick help."""

TRAINERS = {
    "sgd": "SGD",
    "pegasos": "PEGASOS",
    "ova": "SGD",  # inside OVA
    "avgperc": "AveragedPerceptron",
    "maxent": "MaxentSGD",
    "adagrad": "AdaGrad",
    "ftrl": "FTRL",
    "pa": "PassiveAggressive",
    "mlp": "MLP",
    "svm": "LinearSVM",
    "logistic": "LogisticRegression",
    "svr": "LinearSVR",
    "ridge": "Ridge",
}
FEATURE_MAPS = {
    "rbf": "RandomFourier",
    "nystroem": "Nystroem",
    "poly": "TensorSketch",
    "chi2": "AdditiveChi2",
    "net": "RandomNet",
    "bins": "Bins",
    "forest": "Forest",
}
FEATURE_TYPES = ("number", "category", "text", "ignore")
THRESHOLD_METRICS = ("f1", "accuracy", "balanced_accuracy")
