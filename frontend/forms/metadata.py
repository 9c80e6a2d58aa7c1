"""Metadata as rows of a key and a value, with the hub's known keys suggested."""

from dataclasses import dataclass
from typing import Any, cast

from django import forms
from django.http import QueryDict

from frontend.forms.fields import WordsField
from tracehub.traces.metadata_keys import WELL_KNOWN, known_keys, parse_entry
from tracehub.traces.models import Visibility
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_METADATA_KEYS
from tracehub.workflow.types import Metadata, MetadataValue


@dataclass
class Row:
    key: str = ""
    value: str = ""
    error: str = ""
    hint: str = ""


class MetadataForm(forms.Form):
    """`entries` is what was typed. A row with no value sets nothing."""

    def __init__(self, data: QueryDict | None, *, current: Metadata | None = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.current = current or {}
        self.known_keys = known_keys()
        self.entries: Metadata = {}
        if data is None:
            keys = dict.fromkeys([*WELL_KNOWN, *self.current, ""])
            pairs = [(key, _spelled(self.current.get(key, ""))) for key in keys]
        else:
            pairs = list(zip(data.getlist("key"), data.getlist("value"), strict=False))
        hints = {key.name: key.description for key in self.known_keys}
        self.rows = [Row(key, value, hint=hints.get(key, "")) for key, value in pairs]

    def clean(self) -> None:
        filled = [row for row in self.rows if row.value.strip()]
        if len(filled) > MAX_METADATA_KEYS:
            raise forms.ValidationError(f"A trace has at most {MAX_METADATA_KEYS} metadata keys.")
        for row in filled:
            try:
                key, value = self._entry(row)
            except InvalidWorkflow as fault:
                row.error = sentence(fault.cause)
                continue
            if self.entries.setdefault(key, value) != value:
                row.error = f"Another row gives {key} a different value."
        if any(row.error for row in filled):
            raise forms.ValidationError("Nothing was saved: see the marked metadata.")

    def _entry(self, row: Row) -> tuple[str, MetadataValue]:
        # What was left alone keeps its type: the text "12" must not become a number.
        if row.key in self.current and row.value == _spelled(self.current[row.key]):
            return row.key, self.current[row.key]
        return parse_entry(row.key, row.value)


class ConfirmUploadForm(MetadataForm):
    visibility = forms.ChoiceField(
        label="Who may see these traces",
        choices=[
            (Visibility.SHARED, "Shared: members see their anonymized form, and they train the models"),
            (Visibility.PRIVATE, "Private: they inform this workspace's estimates, and nothing else"),
        ],
        initial=Visibility.SHARED,
        widget=forms.RadioSelect,
    )
    tool_names = forms.BooleanField(
        label="Also share the tools' names",
        required=False,
        help_text="Such as FASTQC. Other workspaces that run the same tool then learn from these runs.",
    )


class EnrichOneForm(MetadataForm):
    tags = WordsField(required=False, help_text="Separated by commas. Only this workspace sees them.")

    def shown(self) -> list[str]:
        """The keys that the page first showed. One that a teammate has added since is left alone."""
        if self.is_bound:
            return cast(QueryDict, self.data).getlist("shown")
        return [key for key, value in self.current.items() if value != ""]

    def changes(self) -> dict[str, MetadataValue | None]:
        changed = {key: value for key, value in self.entries.items() if self.current.get(key) is not value}
        return {key: None for key in self.shown() if key not in self.entries} | changed


class EnrichManyForm(MetadataForm):
    remove_keys = WordsField(label="Keys to remove", required=False, help_text="Separated by commas.")
    add_tags = WordsField(label="Tags to add", required=False, help_text="Only this workspace sees tags.")
    remove_tags = WordsField(label="Tags to remove", required=False)

    def changes(self) -> dict[str, MetadataValue | None]:
        return dict.fromkeys(self.cleaned_data["remove_keys"]) | self.entries


def sentence(cause: object) -> str:
    text = str(cause).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def _spelled(value: MetadataValue) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
