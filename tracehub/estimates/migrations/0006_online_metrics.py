from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("estimates", "0005_snapshots_of_format_2")]

    operations = [migrations.RenameField("snapshot", "foresight", "online_metrics")]
