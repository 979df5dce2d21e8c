"""LIBLINEAR's solver types: the number that `-s` takes, and the name in its model files."""

from typing import NamedTuple


class SolverType(NamedTuple):
    name: str
    loss: str
    penalty: str
    method: str


SOLVER_TYPES = {
    0: SolverType("L2R_LR", "log", "l2", "newton"),
    1: SolverType("L2R_L2LOSS_SVC_DUAL", "squared_hinge", "l2", "dual"),
    2: SolverType("L2R_L2LOSS_SVC", "squared_hinge", "l2", "newton"),
    3: SolverType("L2R_L1LOSS_SVC_DUAL", "hinge", "l2", "dual"),
    4: SolverType("MCSVM_CS", "crammer_singer", "l2", "dual"),
    5: SolverType("L1R_L2LOSS_SVC", "squared_hinge", "l1", "newton"),
    6: SolverType("L1R_LR", "log", "l1", "newton"),
    7: SolverType("L2R_LR_DUAL", "log", "l2", "dual"),
    11: SolverType("L2R_L2LOSS_SVR", "squared_epsilon_insensitive", "l2", "newton"),
    12: SolverType("L2R_L2LOSS_SVR_DUAL", "squared_epsilon_insensitive", "l2", "dual"),
    13: SolverType("L2R_L1LOSS_SVR_DUAL", "epsilon_insensitive", "l2", "dual"),
    21: SolverType("ONECLASS_SVM", "one_class", "l2", "dual"),
}
