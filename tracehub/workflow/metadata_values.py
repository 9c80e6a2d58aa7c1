"""Metadata values as people type and read them, and the well-known keys that are amounts."""

import re
from functools import lru_cache
from typing import Any

from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_NUMBER
from tracehub.workflow.types import Metadata, MetadataValue
from tracehub.workflow.units import parse_bytes

COUNT_KEYS = frozenset({"samples", "machine_count", "cluster_cores", "machine_cores"})
SIZE_KEYS = frozenset({"input_bytes", "cluster_memory", "machine_memory"})
AMOUNT_KEYS = COUNT_KEYS | SIZE_KEYS
TEXT_KEYS = frozenset({"workflow", "machine_type"})

_NUMBER = re.compile(r"-?[0-9]{1,30}(?P<inexact>(\.[0-9]+)?([eE][+-]?[0-9]+)?)")
_TRUTHS = {"true": True, "false": False}


def parse_value(key: str, text: str) -> MetadataValue:
    """A number only if it reads back as typed, or the key is an amount. Raises `InvalidWorkflow`."""
    if key in TEXT_KEYS:
        return text
    number = parse_number(text)
    if key in AMOUNT_KEYS:
        return _parse_amount(key, text, number)
    # PostgreSQL respells an exponent, and drops the sign of a zero.
    if number is None or str(number) != text or "e" in text or text == "-0.0" or abs(number) > MAX_NUMBER:
        return _TRUTHS.get(text, text)
    return number


def parse_number(text: str) -> int | float | None:
    if not (number := _NUMBER.fullmatch(text)):
        return None
    return float(text) if number["inexact"] else int(text)


def spelled(value: MetadataValue) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def number_fault(value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "must be a plain number, without a unit"
    if value < 0:
        return "must not be negative"
    return None if value <= MAX_NUMBER else f"must be finite, and at most {MAX_NUMBER:g}"


def amount_fault(key: str, value: Any) -> str | None:
    """Why `value` does not suit `key`, which is one of `AMOUNT_KEYS`."""
    if fault := number_fault(value):
        return fault
    if key in COUNT_KEYS and (value < 1 or value % 1):
        return "must be a whole number, 1 or more"
    return "must be more than 0" if key.endswith("_memory") and not value else None


def amount(metadata: Metadata, key: str) -> float | None:
    """The value of one of `AMOUNT_KEYS`. Unknown if it is 0 or, as a stored one may be, does not suit its key."""
    return float(metadata[key]) if metadata.get(key) and not amount_fault(key, metadata[key]) else None


def as_numbers(metadata: Metadata) -> Metadata:
    """As estimates read it: `0.50` and `64 GB` are numbers, and an amount that does not suit its key is a text."""
    return {key: _as_number(key, value) for key, value in metadata.items()}


def unsuitable_keys(metadata: Metadata) -> set[str]:
    return {key for key in AMOUNT_KEYS & metadata.keys() if amount_fault(key, metadata[key])}


@lru_cache(maxsize=4096, typed=True)
def _as_number(key: str, value: MetadataValue) -> MetadataValue:
    if key in AMOUNT_KEYS and amount_fault(key, value):
        try:
            return parse_value(key, spelled(value))
        except InvalidWorkflow:
            return spelled(value)
    # Version 3.10 is not version 3.1.
    if not isinstance(value, str) or key in TEXT_KEYS or "version" in key.lower():
        return value
    number = parse_number(value)
    return number if number is not None and abs(number) <= MAX_NUMBER else value


def _parse_amount(key: str, text: str, number: Any) -> int | float:
    if number is None and key in SIZE_KEYS:
        try:
            number = parse_bytes(text)
        except ValueError:
            raise InvalidWorkflow("must be bytes, or a size like 8 GB", field=f"metadata.{key}") from None
    if fault := amount_fault(key, number):
        raise InvalidWorkflow(fault, field=f"metadata.{key}")
    return number if number % 1 else int(number)
