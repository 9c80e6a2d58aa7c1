from django.db import models


class TaskRow(models.Model):
    job = models.CharField(max_length=50, db_index=True)
    name = models.TextField()
    parents = models.JSONField()
    instances = models.IntegerField()
    cpu_cores = models.FloatField(null=True)
    memory = models.FloatField(null=True)
    runtime_s = models.FloatField(null=True)

    def __str__(self) -> str:
        return self.name
