"""How well a model does. Each metric takes the truth first, and optional sample weights."""

from .classes import accuracy, class_report, confusion_matrix, f1, precision, recall
from .models import evaluate, objective
from .regression import r2, rmse
from .scores import auc, log_loss, pr_auc, precision_at_k, recall_at_k, top_k_accuracy

__all__ = [
    "accuracy",
    "auc",
    "class_report",
    "confusion_matrix",
    "evaluate",
    "f1",
    "log_loss",
    "objective",
    "pr_auc",
    "precision",
    "precision_at_k",
    "r2",
    "recall",
    "recall_at_k",
    "rmse",
    "top_k_accuracy",
]
