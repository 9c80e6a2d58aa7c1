import os
import warnings

from celery import Celery, signals
from celery.exceptions import SecurityWarning

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tracehub.server.settings")
# `migrate` runs Django's checks; repeating them would load every page into every worker.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

GIVEN_ENVIRONMENT = dict(os.environ)
# A batch is many small steps, for which a pool of threads would only contend with the other processes.
# NumPy reads this when it is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")

app = Celery("tracehub", include=["workers.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_scheduler = "workers.scheduler:Scheduler"

# The warning about running as root is meant for workers that unpickle messages. These accept only JSON.
warnings.filterwarnings("ignore", category=SecurityWarning)


@signals.setup_logging.connect
def keep_djangos_logging(**_: object) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
