from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="is_imported",
            field=models.BooleanField(
                default=False,
                help_text="It stands for a lab's published runs, and cannot be signed in to.",
                verbose_name="imported",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="vouched",
            field=models.BooleanField(
                default=False,
                help_text="Its shared runs alone may lower others' requests.",
                verbose_name="vouched for",
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="share_names",
            field=models.BooleanField(
                help_text="Whether uploads name their tools and public pipelines. None: not yet chosen.",
                null=True,
            ),
        ),
    ]
