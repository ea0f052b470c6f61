"""Apps whose faults are known, played through the simulated cache and watched as the worker would."""

from datetime import UTC, datetime
from random import Random

from cachemeter.demo import provider
from cachemeter.demo.provider import Block, Request
from dashboard.alerts import watch
from dashboard.models import Delivery, Destination
from tests.support.api import START

MINUTE, HOUR, DAY = 60, 3600, 86_400
# Scenarios count seconds from here, which is 12:00 UTC.
NOON = START.timestamp() + 3 * HOUR
SONNET, OPUS = "claude-sonnet-4-6", "claude-opus-4-6"
# Sonnet's dollars a token: writing for 5 minutes or an hour, less reading.
USD_A_LOST_TOKEN = {"5m": 3.45e-6, "1h": 5.7e-6}


def times(seed, start, end, every, office_hours=False):
    random, at = Random(seed), start
    while (at := at + every * random.uniform(0.5, 1.5)) < end:
        if not office_hours or 9 <= (NOON + at) % DAY / HOUR < 17:
            yield at


def request(at, release=None, broken=False, tokens=20_000, ttl="5m", model=SONNET, cached=True):
    """A broken call has the time in its system prompt."""
    blocks = (Block("tools", 2000), Block("system", tokens, f"It is {at}" if broken else ""))
    fields = {"app": "shop", "release": release}
    if not cached:
        return Request(NOON + at, model, (), 2500 + tokens, 50, "shop", fields=fields)
    fields["segments"] = [{"name": b.name, "hash": f"{b.name} {b.version}", "tokens": b.tokens} for b in blocks]
    return Request(NOON + at, model, blocks, 500, 50, "shop", ttl, first_token=0.1, fields=fields)


class Watched:
    def __init__(self, api, requests):
        self.api, self.ttl, self.answers = api, requests[0].ttl, provider.play(requests)
        Destination.objects.create(project=api.project, address="team@example.com", site_url="http://127.0.0.1")
        api.send(*(answer.record for answer in self.answers)).get("summary")

    def check(self, *moments):
        """Returns the alerts as the API then gives them, oldest first."""
        for at in moments:
            watch.check(self.api.project, datetime.fromtimestamp(NOON + at, UTC))
        return sorted(self.api.get("alerts")["results"], key=lambda alert: alert["fired_at"])

    def every(self, step, start, end):
        return self.check(*range(int(start), int(end) + 1, step))

    def true_loss(self, start, end):
        within = [answer for answer in self.answers if start <= answer.record["timestamp"] - NOON < end]
        return sum(answer.lost_tokens for answer in within) * USD_A_LOST_TOKEN[self.ttl]

    @property
    def messages(self):
        return [delivery.alert["state"] for delivery in Delivery.objects.order_by("pk")]


def seconds(time):
    return datetime.fromisoformat(time).timestamp() - NOON
