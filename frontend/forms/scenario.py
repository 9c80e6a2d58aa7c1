"""What may be changed about a plan before it is estimated, and the config to write for it."""

from typing import Any, cast

from django import forms

from frontend.forms.fields import SizeField, TimeField
from frontend.forms.metadata import ConfirmUploadForm, sentence
from frontend.templatetags.figures import metadata_value
from tracehub import exports
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_NUMBER
from tracehub.workflow.metadata_values import amount_fault
from tracehub.workflow.request import as_workflow, with_changes
from tracehub.workflow.types import Metadata, Workflow

_CHANGES = ("samples", "input_bytes", "cluster_cores", "cluster_memory", "machine_count", "executors")
_CAPS = exports.Caps.__struct_fields__


class ScenarioForm(forms.Form):
    samples = forms.IntegerField(label="Samples", required=False, min_value=1, max_value=10**7)
    input_bytes = SizeField(label="Input size", example="such as 40 GB")
    cluster_cores = forms.IntegerField(label="Cores in all", required=False, min_value=1, max_value=10**7)
    cluster_memory = SizeField(label="Memory in all", example="such as 1 TB")
    machine_count = forms.IntegerField(label="Machines", required=False, min_value=1, max_value=10**6)
    executors = forms.IntegerField(label="Executors", required=False, min_value=1, max_value=10**5)
    plan_only = forms.BooleanField(
        label="Plan only", required=False, help_text="Leave out what these files measured."
    )
    engine = forms.ChoiceField(label="Config for", required=False)
    cpu_cores = forms.IntegerField(label="Most cores", required=False, min_value=1, max_value=10**6)
    memory = SizeField(label="Most memory", example="such as 128 GB")
    runtime_s = TimeField(label="Longest time", example="such as 48h")

    def __init__(self, data: Any, plan: Workflow) -> None:
        self.plan, self.engines = plan, exports.engines_for(plan)
        given = {name: data[name] for name in self.base_fields if data.get(name)}
        super().__init__({"engine": next(iter(self.engines), "")} | given)
        cast(forms.ChoiceField, self.fields["engine"]).choices = [
            (name, name.capitalize()) for name in self.engines
        ]
        for key in plan.metadata.keys() & _CHANGES:
            self.fields[key].widget.attrs["placeholder"] = metadata_value(plan.metadata[key], key)

    def clean_input_bytes(self) -> float | None:
        if (self.cleaned_data["input_bytes"] or 0) > MAX_NUMBER:
            raise forms.ValidationError("This is more than an exabyte.")
        return self.cleaned_data["input_bytes"]

    def clean(self) -> None:
        for key, value in self.changes.items():
            if fault := amount_fault(key, value):
                self.add_error(key, f"This {fault}.")
        try:
            check_metadata(self.plan.metadata | self.changes, stored=True)
        except InvalidWorkflow as fault:
            for key in self.changes:
                self.add_error(key, sentence(f"The plan cannot take this: {fault.cause}"))
        for name in _CAPS:
            try:
                exports.Caps(**{name: self.cleaned_data.get(name)})
            except exports.ExportError as error:
                self.add_error(name, sentence(error))
        if self.errors:
            # The browser scrolls to it, whichever button was pressed.
            self.fields[next(iter(self.errors))].widget.attrs["autofocus"] = True

    @property
    def caps(self) -> exports.Caps:
        return exports.Caps(*map(self.cleaned_data.get, _CAPS))

    @property
    def changes(self) -> Metadata:
        return {key: value for key in _CHANGES if (value := self.cleaned_data.get(key)) is not None}

    def with_evidence(self, plan: Workflow) -> Workflow:
        return as_workflow(plan) if self.cleaned_data.get("plan_only") else plan

    def applied_to(self, plan: Workflow) -> Workflow:
        return with_changes(self.with_evidence(plan), self.changes)


class StoreForm(forms.Form):
    """The choices of an upload."""

    visibility = ConfirmUploadForm.base_fields["visibility"]
    tool_names = ConfirmUploadForm.base_fields["tool_names"]
