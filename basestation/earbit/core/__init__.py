"""The Gaussian kernel and the SVM solvers, in C, with cvxopt as their reference."""

from earbit.core._native import INSTRUCTION_SET
from earbit.core.checks import ConvergenceError
from earbit.core.kernel import gaussian_kernel

__all__ = ["INSTRUCTION_SET", "ConvergenceError", "gaussian_kernel"]
