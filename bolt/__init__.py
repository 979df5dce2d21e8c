"""Fast online learning of linear predictors on large, sparse data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from bolt_backends.registry import BackendError as BackendError
    from bolt_backends.registry import available_backends as available_backends

    from . import features as features
    from . import metrics as metrics
    from .auto.curve import learning_curve as learning_curve
    from .auto.training import train as train
    from .data import Dataset as Dataset
    from .data.sampling import sample as sample
    from .errors import DataError as DataError
    from .errors import DataWarning as DataWarning
    from .errors import FitWarning as FitWarning
    from .errors import ModelFileError as ModelFileError
    from .io import load as load
    from .io import save_svmlight as save_svmlight
    from .io import stream as stream
    from .model import GeneralizedLinearModel as GeneralizedLinearModel
    from .model import LinearModel as LinearModel
    from .pipeline import Pipeline as Pipeline
    from .report import write_report as write_report
    from .selection import calibrate as calibrate
    from .selection import choose_abstention as choose_abstention
    from .selection import choose_threshold as choose_threshold
    from .selection import cross_validate as cross_validate
    from .selection import search_C as search_C
    from .store import load_model as load_model
    from .store.checkpoint import Checkpoint as Checkpoint
    from .store.liblinear import load_liblinear as load_liblinear
    from .store.liblinear import save_liblinear as save_liblinear
    from .trainer import FTRL as FTRL
    from .trainer import MLP as MLP
    from .trainer import OVA as OVA
    from .trainer import PEGASOS as PEGASOS
    from .trainer import SGD as SGD
    from .trainer import AdaGrad as AdaGrad
    from .trainer import AveragedPerceptron as AveragedPerceptron
    from .trainer import LinearSVM as LinearSVM
    from .trainer import LinearSVR as LinearSVR
    from .trainer import LogisticRegression as LogisticRegression
    from .trainer import MaxentSGD as MaxentSGD
    from .trainer import PassiveAggressive as PassiveAggressive
    from .trainer import Ridge as Ridge

# Names load on first use, so that `bolt --help` does not wait for NumPy.
_HOMES = {
    "bolt_backends.registry": ["BackendError", "available_backends"],
    "bolt.data": ["Dataset"],
    "bolt.data.sampling": ["sample"],
    "bolt.errors": ["DataError", "DataWarning", "FitWarning", "ModelFileError"],
    "bolt.io": ["load", "save_svmlight", "stream"],
    "bolt.model": ["GeneralizedLinearModel", "LinearModel"],
    "bolt.auto.curve": ["learning_curve"],
    "bolt.auto.training": ["train"],
    "bolt.report": ["write_report"],
    "bolt.pipeline": ["Pipeline"],
    "bolt.selection": [
        "calibrate",
        "choose_abstention",
        "choose_threshold",
        "cross_validate",
        "search_C",
    ],
    "bolt.store": ["load_model"],
    "bolt.store.checkpoint": ["Checkpoint"],
    "bolt.store.liblinear": ["load_liblinear", "save_liblinear"],
    "bolt.trainer": [
        "AdaGrad",
        "AveragedPerceptron",
        "FTRL",
        "LinearSVM",
        "LinearSVR",
        "LogisticRegression",
        "MLP",
        "MaxentSGD",
        "OVA",
        "PEGASOS",
        "PassiveAggressive",
        "Ridge",
        "SGD",
    ],
}
_MODULES = ["data", "features", "io", "metrics", "model", "selection", "trainer"]
_EXTRAS = ["distributed", "sklearn"]  # not listed, so that a look at every name needs no extra
__all__ = ["features", "metrics", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    if name in _MODULES + _EXTRAS:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(home), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
