from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("estimates", "0002_bounds_for_each_account"),
    ]

    operations = [
        migrations.AddField(
            model_name="estimatebatch",
            name="use_outcomes",
            field=models.BooleanField(default=False, help_text="Whether each plan counts as a past run too."),
        ),
    ]
