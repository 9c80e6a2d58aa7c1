from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("curation", "0005_remove_notice_is_read"),
    ]

    operations = [
        migrations.AlterField(
            model_name="notice",
            name="action",
            field=models.CharField(
                choices=[
                    ("quarantined", "Quarantined"),
                    ("restored", "Restored"),
                    ("deleted", "Deleted"),
                    ("revoked", "Revoked"),
                    ("regressed", "Regressed"),
                ],
                max_length=11,
            ),
        ),
    ]
