"""One task for each queue, under the queue's name. Each does whatever the database says is owed."""

import subprocess
import sys
import time
from functools import lru_cache

from celery import signals
from django.conf import settings
from django.core.management import call_command

from tracehub.core.claims import WorkFailed, advance, drain
from tracehub.core.queues import beating
from tracehub.core.rates import forget_past_windows
from tracehub.core.revision import tidy_revision
from tracehub.curation.inspection import inspect_portion, tidy_flags
from tracehub.curation.metadata import rename_portion
from tracehub.curation.regressions import notify_of_regressions
from tracehub.estimates.batches import answer_batch, tidy_batches
from tracehub.estimates.history.upkeep import keep_histories
from tracehub.estimates.loading import keep_models_loaded
from tracehub.estimates.models import EstimateBatch, Refresh
from tracehub.estimates.refreshes import refresh_if_due, tidy_refreshes
from tracehub.estimates.snapshots import tidy_snapshots
from tracehub.traces.ingest import ingest as ingest_upload
from tracehub.traces.models import Upload
from tracehub.traces.uploads import tidy_uploads
from workers.app import GIVEN_ENVIRONMENT, app


@signals.worker_ready.connect
def prepare_to_estimate(**_: object) -> None:
    if EstimateBatch.queue in app.amqp.queues.consume_from:
        keep_models_loaded()


@app.task(name="ingest")
def ingest() -> None:
    drain(Upload, ingest_upload)


@app.task(name="estimate")
def estimate() -> None:
    drain(EstimateBatch, answer_batch)
    _tidy(period=time.monotonic() // settings.CLAIM_SECONDS)


@app.task(name="train")
def train() -> None:
    refresh_if_due()
    drain(Refresh, _train_in_new_process)
    # Here they hold up neither uploads nor answers.
    rename_portion()
    inspect_portion()
    with beating(Refresh.queue):
        keep_histories()
    notify_of_regressions()


@lru_cache(maxsize=1)
def _tidy(period: float) -> None:
    """Once in each `period`."""
    tidy_uploads()
    tidy_batches()
    tidy_snapshots()
    tidy_refreshes()
    tidy_flags()
    tidy_revision()
    forget_past_windows()
    call_command("clearsessions")


def _train_in_new_process(refresh: Refresh) -> None:
    """A new process starts CUDA cleanly, can be timed out, and gives all its memory back."""
    command = [sys.executable, "-P", "-m", "tracehub.server", "train_snapshot", str(refresh.claim)]
    try:
        status = subprocess.run(
            command, env=GIVEN_ENVIRONMENT, timeout=settings.TRAINING_TIMEOUT_SECONDS
        ).returncode
    except subprocess.TimeoutExpired as timeout:
        raise WorkFailed(f"Training was stopped after {timeout.timeout:.0f} s.") from None
    if status:
        # The claim runs out, and the refresh is tried again.
        advance(refresh, error=f"Training ended with status {status}; -9 often means too little memory.")
