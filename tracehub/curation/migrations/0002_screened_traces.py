from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("curation", "0001_initial")]

    operations = [
        migrations.AddField(
            "inspection",
            "screened",
            models.BinaryField(
                null=True,
                help_text="More traces, with no impossible value: the id, plan and runtime of each.",
            ),
        )
    ]
