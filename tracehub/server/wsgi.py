import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tracehub.server.settings")
# Requests are many and small: a pool of threads for each would only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")

application = get_wsgi_application()
# Django would leave this to the first request, and a broken import would then fail each request, not the start.
import_module(settings.ROOT_URLCONF)
# A request's body and answer end in a cycle, so they must be collected often. What is loaded by now never is.
gc.freeze()
gc.set_threshold(700)
import_module("tracehub.estimates.loading").keep_models_loaded()
