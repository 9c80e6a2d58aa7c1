"""What may be changed about a plan before it is estimated, and the config to write for it."""

from typing import Any

from django import forms

from frontend.forms.fields import SizeField, TimeField
from frontend.forms.metadata import sentence
from frontend.templatetags.figures import metadata_value
from tracehub import exports
from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_NUMBER
from tracehub.workflow.resizing import resized
from tracehub.workflow.types import Metadata, Workflow

_CHANGES = ("input_bytes", "machine_count")


class ScenarioForm(forms.Form):
    input_bytes = SizeField(label="Input size", example="such as 40 GB")
    machine_count = forms.IntegerField(label="Machines", required=False, min_value=1, max_value=10**6)
    engine = forms.ChoiceField(
        label="Config for", required=False, choices=[(name, name.capitalize()) for name in exports.ENGINES]
    )
    cpu_cores = forms.IntegerField(label="Most cores", required=False, min_value=1, max_value=10**6)
    memory = SizeField(label="Most memory", example="such as 128 GB")
    runtime_s = TimeField(label="Longest time", example="such as 48h")

    def __init__(self, data: Any, plan: Workflow) -> None:
        engine = plan.engine.lower() if plan.engine.lower() in exports.ENGINES else exports.ENGINES[0]
        super().__init__(
            {"engine": engine} | {name: data[name] for name in self.base_fields if data.get(name)}
        )
        self.plan, self.caps = plan, exports.Caps()
        for key in plan.metadata.keys() & _CHANGES:
            self.fields[key].widget.attrs["placeholder"] = metadata_value(plan.metadata[key], key)

    def clean_input_bytes(self) -> float | None:
        if (self.cleaned_data["input_bytes"] or 0) > MAX_NUMBER:
            raise forms.ValidationError("This is more than an exabyte.")
        return self.cleaned_data["input_bytes"]

    def clean(self) -> None:
        try:
            if self._changes():
                check(self.applied_to(self.plan))
        except InvalidWorkflow as fault:
            for key in self._changes():
                self.add_error(key, sentence(f"The plan cannot take this: {fault.cause}"))
        try:
            self.caps = exports.Caps(*map(self.cleaned_data.get, exports.Caps.__struct_fields__))
        except exports.ExportError as error:
            raise forms.ValidationError(sentence(error)) from None

    def applied_to(self, plan: Workflow) -> Workflow:
        return resized(plan, plan.metadata | self._changes())

    def _changes(self) -> Metadata:
        return {key: value for key in _CHANGES if (value := self.cleaned_data.get(key)) is not None}
