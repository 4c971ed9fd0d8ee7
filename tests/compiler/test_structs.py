"""What Python and kernels share through a struct."""

import copy
from collections.abc import Callable

import numpy as np
import pytest

from rlrun.compiler.structs import Struct, Vector, method


class Account(Struct):
    amounts: Vector
    rate: Callable[[], float]
    deposits: int

    @method
    def deposit(self, amount: float) -> float:
        self.amounts[self.deposits] = amount * self.rate()
        self.deposits += 1
        return float(self.deposits)


def account(rate=lambda: 2.0):
    return Account(amounts=np.zeros(3, np.float32), rate=rate)


def test_each_side_sees_what_the_other_sets():
    mine = account()
    mine.deposit(1.0)
    assert (mine.deposits, mine.amounts.tolist()) == (1, [2, 0, 0])
    mine.deposits, mine.amounts, mine.rate = 3, np.ones(4, np.float32), lambda: 5.0
    assert (mine.deposit(1.0), mine.amounts.tolist()) == (4, [1, 1, 1, 5])


def test_a_copy_has_memory_of_its_own():
    mine = account()
    mine.deposit(1.0)
    other = copy.deepcopy(mine)
    other.deposit(3.0)
    assert (mine.deposits, mine.amounts.tolist(), other.amounts.tolist()) == (1, [2, 0, 0], [2, 6, 0])


@pytest.mark.parametrize("wrong", [np.zeros(3), np.zeros(6, np.float32)[::2]], ids=["float64", "strided"])
def test_an_array_that_kernels_would_misread_is_refused(wrong):
    with pytest.raises(TypeError, match="declared"):
        Account(amounts=wrong, rate=float).deposit(1.0)


def test_a_misspelt_field_is_refused():
    with pytest.raises(TypeError, match="Account has no field deposit_count"):
        Account(deposit_count=1)


def test_an_error_in_python_passes_out_through_the_kernel():
    with pytest.raises(ZeroDivisionError):
        account(lambda: 1 / 0).deposit(1.0)
