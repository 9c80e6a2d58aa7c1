from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("estimates", "0007_workflow_histories")]

    operations = [
        migrations.AddField(
            "snapshot",
            "pinned",
            models.BooleanField(
                default=False, help_text="Staff rolled back to it, so no new trace is learned."
            ),
        )
    ]
