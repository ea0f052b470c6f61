"""Simulated apps, each built to show one thing. Times are Unix seconds."""

from collections.abc import Iterator
from random import Random

from cachemeter.demo.provider import Block, Request

DAY, HOUR = 86400, 3600
SONNET, OPUS, HAIKU = "claude-sonnet-4-6", "claude-opus-4-6", "claude-haiku-4-5"
BROKEN_FOR = 12 * DAY


def moments(random: Random, start: float, end: float, per_day: float) -> Iterator[float]:
    """In working hours, and fewer at weekends."""
    for day in range(int(start // DAY), int(end // DAY) + 1):
        is_weekend = (day + 3) % 7 >= 5
        count = round(per_day * (0.4 if is_weekend else 1) * random.uniform(0.75, 1.25))
        times = (day * DAY + random.triangular(6, 21, 13) * HOUR for _ in range(count))
        yield from sorted(at for at in times if start <= at < end)


def one_of(kind: str, count: int, seed: float) -> str:
    """A user. Those with low numbers are the busiest."""
    return f"{kind}-{1 + int(count * Random(seed).random() ** 2):02}"


def healthy_agent(random: Random, start: float, end: float) -> Iterator[Request]:
    """Quick turns, a subagent now and then, and compaction when history grows long."""
    for number, at in enumerate(moments(random, start, end, per_day=4)):
        fields = {
            "app": "coding-agent",
            "conversation": f"task-{number}",
            "release": "3.2.0",
            "user": one_of("developer", 6, number),
            "tags": {"team": "platform"},
        }
        prefix = (Block("coding tools", 9200), Block("coding system", 5100))
        blocks: tuple[Block, ...] = (*prefix, Block("brief", random.randint(600, 6000), number))
        compacted = False
        for turn in range(random.randint(12, 48)):
            line = "coding", number
            yield Request(at, OPUS, blocks, 3, random.randint(150, 900), line, compacted=compacted, fields=fields)
            at += random.uniform(8, 70)
            if random.random() < 0.03:
                search: tuple[Block, ...] = (
                    Block("search system", 6100),
                    Block("question", random.randint(300, 3000), at),
                )
                for step in range(random.randint(3, 6)):
                    subagent = fields | {"agent": f"search-{turn}"}
                    yield Request(at, HAIKU, search, 3, random.randint(80, 300), (line, turn), fields=subagent)
                    search += (Block("results", random.randint(1500, 5000), step),)
                    at += random.uniform(4, 12)
            if compacted := sum(block.tokens for block in blocks) > 140_000:
                blocks = (*prefix, Block("summary", 9000, at))
            blocks += (Block("turn", random.randint(900, 6500), turn),)


def idle_agent(random: Random, start: float, end: float) -> Iterator[Request]:
    """People read each answer before they reply, and the cache expires meanwhile."""
    for number, at in enumerate(moments(random, start, end, per_day=7)):
        team = random.choice(["research", "research", "legal"])
        fields = {
            "app": "research-assistant",
            "conversation": f"chat-{number}",
            "release": "1.8.1",
            "user": one_of("analyst", 14, number),
            "tags": {"team": team},
        }
        blocks: tuple[Block, ...] = (
            Block("research system", 7400),
            Block("papers", random.randint(25_000, 90_000), number),
        )
        model = SONNET
        for turn in range(random.randint(4, 14)):
            output, wait = random.randint(300, 1100), random.uniform(1.5, 4)
            yield Request(at, model, blocks, 3, output, ("research", number), first_token=wait, fields=fields)
            at += random.uniform(25, 200) if random.random() < 0.62 else 310 + random.expovariate(1 / 800)
            blocks += (Block("turn", random.randint(400, 1800), turn),)
            model = OPUS if random.random() < 0.015 else model


def broken_release(random: Random, start: float, end: float) -> Iterator[Request]:
    """One prompt for all customers. A release puts the time into its system prompt."""
    at = start
    while (at := at + random.uniform(40, 280)) < end:
        if not 9 <= at % DAY / HOUR < 17:
            continue
        broken = at > end - BROKEN_FOR
        system = (
            Block("support system", 14_212 + random.randint(0, 2), at) if broken else Block("support system", 14_210)
        )
        blocks = (Block("support tools", 6800), system, Block("support memory", 2900))
        fields = {
            "app": "support-bot",
            "release": "2.4.0" if broken else "2.3.2",
            "user": one_of("customer", 60, at),
            "tags": {"team": "support"},
            "segments": [
                {"name": b.name.split()[1], "hash": f"{b.name} {b.version}", "tokens": b.tokens} for b in blocks
            ],
        }
        yield Request(at, SONNET, blocks, random.randint(200, 1500), random.randint(80, 350), "support", fields=fields)


def parallel_batch(random: Random, start: float, end: float) -> Iterator[Request]:
    """Each night, twelve workers start at once."""
    fields = {"app": "nightly-evals", "release": "0.9.4", "tags": {"team": "platform"}}
    for night in range(int(start // DAY) + 1, int(end // DAY) + 1):
        for _ in range(12):
            at = night * DAY + 2 * HOUR + random.uniform(0, 0.8)
            for _ in range(3):
                fresh, output = random.randint(500, 1500), random.randint(80, 200)
                yield Request(
                    at, SONNET, (Block("rubric", 38_000),), fresh, output, "evals", first_token=2.5, fields=fields
                )
                at += random.uniform(6, 12)


def uncached(random: Random, start: float, end: float) -> Iterator[Request]:
    """A long fixed prompt, and no cache markers."""
    for at in moments(random, start, end, per_day=8):
        for _ in range(random.randint(3, 9)):
            fresh, output = 11_000 + random.randint(300, 2500), random.randint(150, 400)
            yield Request(at, SONNET, (), fresh, output, None, first_token=1.6, fields={"app": "invoice-extractor"})
            at += random.uniform(10, 60)


APPS = (healthy_agent, idle_agent, broken_release, parallel_batch, uncached)


def requests(end: float, days: int, seed: int = 1) -> list[Request]:
    random = Random(seed)
    return [request for app in APPS for request in app(random, end - days * DAY, end) if request.at < end]
