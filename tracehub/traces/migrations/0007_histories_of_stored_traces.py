"""The traces of earlier releases get their histories as new ones do."""

from itertools import islice

from django.db import migrations
from django.db.migrations.state import StateApps

_IDS_IN_A_CHANGE = 500


def note_stored_traces(apps: StateApps, _editor: object) -> None:
    traces, changes = (apps.get_model("traces", name).objects for name in ("Trace", "TraceChange"))
    for workspace in apps.get_model("accounts", "Workspace").objects.values_list("pk", flat=True):
        ids = iter(traces.filter(workspace=workspace).order_by("created_at").values_list("pk", flat=True))
        while group := b"".join(pk.bytes for pk in islice(ids, _IDS_IN_A_CHANGE)):
            changes.create(workspace_id=workspace, trace_ids=group)


class Migration(migrations.Migration):
    dependencies = [("traces", "0006_trace_changes")]

    operations = [migrations.RunPython(note_stored_traces, migrations.RunPython.noop)]
