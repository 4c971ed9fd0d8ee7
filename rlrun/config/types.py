"""The types that settings are declared with."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _a_name(value: Any) -> Any:
    if isinstance(value, bool | float):  # its spelling is lost: 1.10 and 1.1 are one number
        raise ValueError("""it was not read as text. Quote such a name, as in "KEY='1.10'\"""")
    return str(value) if isinstance(value, int) else value


DIGITS_AS_TEXT = BeforeValidator(_a_name)  # for the name of a file or a RUN
# Whole numbers may be written as 1e6.
Int = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Count = Annotated[Int, Field(ge=0, le=10**15)]
PositiveCount = Annotated[Int, Field(ge=1, le=10**15)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Share = Annotated[Real, Field(gt=0, le=1)]
Discount = Annotated[Real, Field(ge=0, le=0.9999)]  # for exact values, which need not be finite at 1
