"""Kubernetes' quantities, for the engines that run pods."""

import re

_QUANTITY = re.compile(
    r"\+?(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d\d?))?"
)


def quantity(text: object) -> float | None:
    """`500m`, `2G`, `2Gi` or `1e9`. `None` for anything else."""
    if not (parts := _QUANTITY.fullmatch(str(text).strip())):
        return None
    number, binary, decimal, exponent = parts.groups()
    if binary:
        return float(number) * 1024 ** " KMGTPE".index(binary)
    power = 3 * ("num kMGTPE".index(decimal) - 3) if decimal else int(exponent or 0)
    return float(f"{number}e{power}")
