import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tracehub.server.settings")
# `migrate` runs Django's checks; repeating them would load every page into every worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("tracehub", include=["workers.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
