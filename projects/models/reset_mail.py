from django.db import models

from projects.models.people import User


class ResetMail(models.Model):
    """An account's latest request for a reset link. It holds no token: that is made as the mail is sent."""

    user = models.OneToOneField(User, on_delete=models.CASCADE, primary_key=True, related_name="+")
    account_state = models.CharField(max_length=64, help_text="A digest that changes when a link would stop working.")
    site_url = models.TextField()
    asked_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True, help_text="Null once it is sent or given up.")
    # Not a row lock, which would keep a second request waiting for the mail server.
    claimed_until = models.DateTimeField(null=True, help_text="While a worker is sending it.")
    attempts = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
