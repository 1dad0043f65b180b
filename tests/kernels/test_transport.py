import numpy as np
import ot
import pytest

from core.kernels import transport


@pytest.fixture(autouse=True)
def fresh():
    transport.exact_solver.cache_clear()
    yield
    transport.exact_solver.cache_clear()


def changed_signature(*given):
    raise TypeError("emd_c() takes other arguments")


@pytest.mark.parametrize(
    "private", [None, changed_signature, lambda *given: (np.zeros((2, 2)), 0.0)]
)
def test_a_private_solver_that_has_changed_gives_way_to_the_public_one(monkeypatch, private):
    if private:
        monkeypatch.setattr(ot.lp.emd_wrap, "emd_c", private)
    random = np.random.default_rng(0)
    a, b, costs = random.dirichlet([1] * 4), random.dirichlet([1] * 6), random.random((4, 6))
    plan, cost = transport.exact_solver()(a, b, costs)
    assert cost == pytest.approx(ot.emd2(a, b, costs)) == (plan * costs).sum()
    assert (transport.exact_solver() is transport._public) == bool(private)
