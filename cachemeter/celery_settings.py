"""Celery's settings."""

from django.conf import settings

from cachemeter.queues import QUEUES

broker_url = settings.REDIS_URL or "filesystem://localhost"
broker_transport_options: dict[str, object]
if settings.REDIS_URL:
    # An acknowledgement that cannot reach Redis is never tried again, and its process then takes no more messages.
    broker_transport_options = {"ack_emulation": False}
else:
    broker_transport = "cachemeter.file_queue:Transport"
    broker_transport_options = {
        "data_folder_in": str(settings.QUEUE_DIR / "messages"),
        "data_folder_out": str(settings.QUEUE_DIR / "messages"),
        "control_folder": str(settings.QUEUE_DIR / "control"),
        "polling_interval": 0.1,
    }
broker_connection_max_retries = None
task_ignore_result = True
worker_enable_remote_control = False
worker_hijack_root_logger = False
worker_prefetch_multiplier = 1
task_queues: dict[str, dict[str, str]] = {queue.name: {"exchange": queue.name} for queue in QUEUES}
task_routes = {task: {"queue": queue.name} for queue in QUEUES for task in queue.tasks}
# PostgreSQL holds what is pending, so a lost or expired message only delays work.
beat_schedule = {
    task: {"task": task, "schedule": seconds, "options": {"expires": seconds + 4}}
    for task, seconds in {
        "analysis.tasks.sweep": 1,
        "pipeline.tasks.sweep_backlog": 1,
        "analysis.tasks.apply_retention": 20,
        "stats.tasks.start_replays": 1,
        "dashboard.tasks.deliver": 2,
        "dashboard.tasks.issue_reports": 10,
        "dashboard.tasks.check_alerts": 60,
    }.items()
}
