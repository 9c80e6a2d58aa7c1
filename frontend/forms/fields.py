from collections.abc import Callable
from typing import Any

from django import forms

from tracehub.workflow.units import parse_bytes, parse_duration


class _AmountField(forms.CharField):
    parse: Callable[[str], float]

    def __init__(self, *, example: str = "", **options: Any) -> None:
        options["required"] = False
        super().__init__(**options)
        self.widget.attrs["placeholder"] = example

    def clean(self, value: Any) -> float | None:
        text = super().clean(value)
        try:
            return type(self).parse(text) if text else None
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None


class SizeField(_AmountField):
    parse = staticmethod(parse_bytes)


class TimeField(_AmountField):
    parse = staticmethod(parse_duration)


class WordsField(forms.CharField):
    """Several, separated by commas."""

    def clean(self, value: Any) -> list[str]:
        return [word.strip() for word in super().clean(value).split(",") if word.strip()]
