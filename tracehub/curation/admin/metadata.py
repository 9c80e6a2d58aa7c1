from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.curation import metadata
from tracehub.curation.admin.base import RecordAdmin, action, actor_of, counted
from tracehub.traces.metadata_keys import WELL_KNOWN, known_keys
from tracehub.traces.models import MetadataKey
from tracehub.workflow.limits import MAX_METADATA_KEY_LENGTH


class KeyForm(forms.Form):
    name = forms.CharField(max_length=MAX_METADATA_KEY_LENGTH)
    kind = forms.ChoiceField(choices=MetadataKey.Kind.choices)
    description = forms.CharField(max_length=200, required=False, help_text="Members see it beside the key.")


class MergeForm(forms.Form):
    name = forms.CharField(label="Synonym", max_length=MAX_METADATA_KEY_LENGTH)
    into = forms.ChoiceField(
        choices=lambda: [("", "Choose a key"), *((key.name, key.name) for key in known_keys())]
    )


@admin.register(MetadataKey)
class MetadataKeyAdmin(RecordAdmin):
    change_list_template = "admin/curation/metadata_keys.html"
    list_display = ["name", "kind", "description", "merged_into"]
    ordering = ["name"]
    search_fields = ["name"]
    actions = ["forget"]

    def get_urls(self) -> list[Any]:
        return [
            path("describe/", self.admin_site.admin_view(self.describe), name="traces_metadatakey_describe"),
            path("merge/", self.admin_site.admin_view(self.merge), name="traces_metadatakey_merge"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        context = {
            "undescribed": metadata.undescribed_keys,
            "built_in": WELL_KNOWN,
            "sampled": metadata.SAMPLED_TRACES,
        }
        return super().changelist_view(request, context)

    def merged_into(self, key: MetadataKey) -> str:
        return key.synonym_of + (" (stored traces are being renamed)" if key.renamed_until else "")

    def describe(self, request: HttpRequest) -> HttpResponse:
        warning = "Members are offered this key, and the values that they enter must suit its kind."
        return self._ask(request, KeyForm, metadata.describe_key, title="Describe a key", warning=warning)

    def merge(self, request: HttpRequest) -> HttpResponse:
        warning = (
            "The synonym is renamed in stored traces, for good, and in every upload and plan from now on."
        )
        return self._ask(request, MergeForm, metadata.merge_key, title="Merge a synonym", warning=warning)

    @action("Forget", warning="They are no longer offered, checked or renamed. Traces keep their values.")
    def forget(self, actor: User, rows: QuerySet[MetadataKey]) -> str:
        for key in rows:
            metadata.forget_key(actor=actor, key=key)
        return counted(len(rows), "key", "forgotten")

    def _ask(
        self, request: HttpRequest, form_class: type[forms.Form], service: Any, **context: str
    ) -> HttpResponse:
        name = request.GET.get("name", "")
        known = MetadataKey.objects.filter(name=name).values("name", "kind", "description").first()
        form = form_class(request.POST or None, initial=dict(known or {"name": name}))
        if form.is_valid():
            try:
                key = service(actor=actor_of(request), **form.cleaned_data)
            except Refused as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, f"The key {key} is saved.")
                return redirect("admin:traces_metadatakey_changelist")
        return self.page(request, "confirm.html", form=form, **context)
