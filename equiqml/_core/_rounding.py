"""How a guarantee is stated, so that it never promises more than was proved."""

import decimal


def rounded_up(bound: float, digits: int = 3) -> str:
    """A few significant digits, never below the bound itself.

    >>> rounded_up(0.2041)
    '0.205'
    """
    context = decimal.Context(prec=digits, rounding=decimal.ROUND_CEILING)
    return f"{float(context.create_decimal(repr(float(bound)))):.{digits}g}"


def bound_text(risk: float, classes: int | None) -> str:
    """A bound, marked if it promises no more than guessing does."""
    return rounded_up(risk) + (" (vacuous)" if is_vacuous(risk, classes) else "")


def confidence(delta: float) -> str:
    """1 − δ, never above it.

    >>> confidence(0.05), confidence(1e-20)
    ('0.95', '0.999999999999')
    """
    context = decimal.Context(prec=12, rounding=decimal.ROUND_FLOOR)
    return f"{context.subtract(1, decimal.Decimal(repr(float(delta)))):f}"


def is_vacuous(risk: float, classes: int | None) -> bool:
    """Whether a bound on the error promises no more than guessing does."""
    return risk >= guessing_error(classes)


def guessing_error(classes: int | None) -> float:
    """Real-valued targets have no `classes`, and their clipped loss is at most 1."""
    return 1.0 if classes is None else 1 - 1 / classes
