from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("estimates", "0003_batches_may_use_outcomes"),
    ]

    operations = [
        migrations.AddField(
            model_name="snapshot",
            name="device",
            field=models.CharField(
                blank=True, help_text="What trained it; empty where unknown.", max_length=200
            ),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="device_warning",
            field=models.TextField(blank=True, help_text="Why a GPU that was present was not used."),
        ),
    ]
