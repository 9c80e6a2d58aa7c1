"""Metadata as rows of a key and a value, with the hub's known keys suggested."""

from dataclasses import dataclass
from typing import Any

import msgspec
from django import forms
from django.http import QueryDict

from frontend.forms.fields import WordsField
from tracehub.traces.metadata_keys import WELL_KNOWN, known_keys, parse_entry
from tracehub.traces.models import Trace, Visibility
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_METADATA_KEYS
from tracehub.workflow.metadata_values import spelled
from tracehub.workflow.pseudonyms import is_pseudonym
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
            pairs = [(key, spelled(self.current.get(key, ""))) for key in keys]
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
        if row.key in self.current and row.value == spelled(self.current[row.key]):
            return row.key, self.current[row.key]
        return parse_entry(row.key, row.value)


class _RunKeysField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return bool(is_pseudonym(value))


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
        label="Also share the tools' and public pipelines' names",
        required=False,
        help_text="Whoever runs the same tools, in any pipeline, then gets a first estimate from these runs. "
        "A tool's name is often its task's: a Snakemake rule, or a Nextflow process such as FASTQC. "
        "You can take the names back, and asking for an estimate never needs them.",
    )
    always = forms.BooleanField(
        label="Share such names on this and every later upload of this workspace",
        required=False,
        help_text="By any member and any route. The workspace's page changes that.",
    )
    leave_out = _RunKeysField(required=False)
    restore = _RunKeysField(required=False)


class _Shown(msgspec.Struct):
    metadata: Metadata
    tags: list[str]


class EnrichOneForm(MetadataForm):
    """Only what was changed on the page is saved, as the trace may have changed since the page was opened."""

    tags = WordsField(required=False, help_text="Separated by commas. Only this workspace sees them.")

    def __init__(self, data: QueryDict | None, trace: Trace) -> None:
        self._stored = _Shown(trace.metadata, trace.tags)
        try:
            self._shown = (
                self._stored if data is None else msgspec.json.decode(str(data["shown"]), type=_Shown)
            )
        except (KeyError, msgspec.DecodeError):
            self._shown = _Shown({}, [])
        self._seen_since: dict[str, MetadataValue] = {}
        super().__init__(data, current=self._shown.metadata, initial={"tags": ", ".join(self._shown.tags)})

    def shown(self) -> str:
        shown = _Shown(self._shown.metadata | self._seen_since, self._shown.tags)
        return msgspec.json.encode(shown).decode()

    def clean(self) -> None:
        super().clean()
        for key, value in self.changes().items():
            newer = self._stored.metadata.get(key)
            if "shown" in self.data and newer is not None and newer not in (self.current.get(key), value):
                self._seen_since[key] = newer
                cause = f"{key} was set to {spelled(newer)} after you opened this page"
                self.add_error(None, f"Nothing was saved: {cause}. Save again to overrule that.")

    def changes(self) -> dict[str, MetadataValue | None]:
        emptied = {
            key: None for key, value in self.current.items() if value != "" and key not in self.entries
        }
        return emptied | {
            key: value for key, value in self.entries.items() if self.current.get(key) is not value
        }

    def tag_changes(self) -> tuple[list[str], list[str]]:
        """Those to add, and those to remove."""
        # A tag from the API may hold a comma, and must survive a visit that left it alone.
        typed, field = self.cleaned_data["tags"], self.fields["tags"]
        removed = [tag for tag in self._shown.tags if not set(field.clean(tag)) <= set(typed)]
        folded = {tag.casefold() for tag in removed}
        kept = {word for tag in self._shown.tags if tag.casefold() not in folded for word in field.clean(tag)}
        return [tag for tag in typed if tag not in kept], removed


class EnrichManyForm(MetadataForm):
    remove_keys = WordsField(label="Keys to remove", required=False, help_text="Separated by commas.")
    add_tags = WordsField(label="Tags to add", required=False, help_text="Only this workspace sees tags.")
    remove_tags = WordsField(label="Tags to remove", required=False)

    def changes(self) -> dict[str, MetadataValue | None]:
        return dict.fromkeys(self.cleaned_data["remove_keys"]) | self.entries

    def tag_changes(self) -> tuple[list[str], list[str]]:
        return self.cleaned_data["add_tags"], self.cleaned_data["remove_tags"]


def sentence(cause: object) -> str:
    text = str(cause).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."
