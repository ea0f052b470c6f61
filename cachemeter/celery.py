import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cachemeter.settings")
# The checks import every page, which a worker never serves.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("cachemeter")
app.config_from_object("cachemeter.celery_settings")
app.autodiscover_tasks()
