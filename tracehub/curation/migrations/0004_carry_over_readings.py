from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Exists, OuterRef


def carry_over(apps: StateApps, _editor: object) -> None:
    Flag, Finding, Notice, NoticeReading = (
        apps.get_model("curation", name) for name in ("Flag", "Finding", "Notice", "NoticeReading")
    )
    # Who read a notice was not recorded, so it stays read for all who could have.
    read = Notice.objects.filter(is_read=True, workspace__members__isnull=False)
    NoticeReading.objects.bulk_create(
        (
            NoticeReading(notice_id=pk, user_id=user)
            for pk, user in read.values_list("pk", "workspace__members__user")
        ),
        batch_size=1000,
    )
    held = Finding.objects.filter(flag=OuterRef("pk"), trace__quarantined=True)
    Flag.objects.filter(~Exists(held), status="quarantined").update(status="restored")


class Migration(migrations.Migration):
    dependencies = [("curation", "0003_notices_for_each_reader")]

    operations = [migrations.RunPython(carry_over, migrations.RunPython.noop)]
