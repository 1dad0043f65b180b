"""Exact optimal transport. POT's public call spends several times the solver's time on checks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Solver = Callable[[Floats, Floats, Floats], tuple[Floats, float]]

_ITERATIONS = 10_000_000


def _public(sources: Floats, targets: Floats, costs: Floats) -> tuple[Floats, float]:
    import ot  # takes a second, which only a distance should cost

    plan, log = ot.emd(sources, targets, costs, numItermax=_ITERATIONS, log=True)
    return plan, log["cost"]


def _private(sources: Floats, targets: Floats, costs: Floats) -> tuple[Floats, float]:
    import ot

    plan, cost, *_ = ot.lp.emd_wrap.emd_c(sources, targets, costs, _ITERATIONS, 1)
    return plan, cost


@cache
def exact_solver() -> Solver:
    """From masses (n,) and (m,) and costs (n, m) to the plan (n, m) and its cost.

    POT's private solver, if this release has it and it solves a small case as the public one does.
    """
    case = np.array([0.25, 0.75]), np.array([0.5, 0.5]), np.array([[1.0, 4.0], [3.0, 2.0]])
    with suppress(Exception):
        (plan, cost), (known_plan, known_cost) = _private(*case), _public(*case)
        if np.allclose(plan, known_plan) and np.isclose(cost, known_cost):
            return _private
    return _public
