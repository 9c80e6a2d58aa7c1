from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("curation", "0004_carry_over_readings")]

    operations = [migrations.RemoveField(model_name="notice", name="is_read")]
