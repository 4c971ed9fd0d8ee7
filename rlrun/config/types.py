"""The types that settings are declared with."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


# Whole numbers may be written as 1e6.
DIGITS_AS_TEXT = BeforeValidator(lambda value: str(value) if type(value) is int else value)  # for a name
Int = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Count = Annotated[Int, Field(ge=0, le=10**15)]
PositiveCount = Annotated[Int, Field(ge=1, le=10**15)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Share = Annotated[Real, Field(gt=0, le=1)]
Discount = Annotated[Real, Field(ge=0, le=0.9999)]  # for exact values, which need not be finite at 1
