"""What the command line calls trainers and options. It imports nothing, so that help is quick."""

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
ROUTES = {
    "rbf": "RandomFourier",
    "nystroem": "Nystroem",
    "poly": "TensorSketch",
    "chi2": "AdditiveChi2",
    "net": "RandomNet",
    "bins": "Bins",
    "forest": "Forest",
}
SHORT_FLAGS = {"loss": "-l", "penalty": "-n", "reg": "-r", "epochs": "-E"}
