"""What a replay finds. Amounts are for the replayed range."""

from decimal import Decimal

from msgspec import Struct, field
from msgspec.structs import replace

from analysis.replay.compactions import Compaction
from analysis.replay.costs import Estimate
from analysis.replay.uses import CLAUDE_CODE
from ingest.call import TTL_SECONDS
from pricing.cost import ZERO

# As the API names them. For a provider with other TTLs, "5m" is its default and "1h" its longer one.
NONE, SHORT, LONG, KEEP_WARM = "none", "5m", "1h", "keep_warm"
ACTUAL = "actual"
# After the app's whole plan.
PLANNED = "planned"
COMPACT_EARLIER, COMPACT_BEFORE_BREAK, AGENT_TTL = "compact_earlier", "compact_before_break", "agent_ttl"
# A policy must save at least this share of the cost to be worth a change.
WORTH_A_CHANGE = Decimal("0.02")


class Sizes(Struct, frozen=True):
    """What a user says an app's prompt is made of, in tokens."""

    prefix: int | None = None
    tools: int | None = None
    system: int | None = None
    memory: int | None = None


class Route(Struct, frozen=True):
    """A model, and the way to it. The code for a fix depends on both."""

    provider: str = ""
    family: str = ""
    automatic: bool = False
    implicit: bool = False
    minimum: int = 1024
    ttls: tuple[str, ...] = ("5m", "1h")


class Markers(Struct, frozen=True):
    """How an app's requests ask for caching."""

    # None if they do not.
    ttl: str | None = None
    history: bool = False
    pings: int = 0
    # A marker stays where the last request ended.
    last_turn: bool = False
    # Related calls are steered to one cache.
    pinned: bool = False

    def on(self, route: Route) -> "Markers":
        """An app may use several models, each with its own names for the default TTL and the longer one."""
        if self.ttl is None or self.ttl in route.ttls:
            return self
        return replace(self, ttl=route.ttls[TTL_SECONDS[self.ttl] >= TTL_SECONDS[LONG]])


class Fix(Struct):
    """One change to one app, valued on top of those before it in the app's plan."""

    key: str
    saving: Estimate
    # The app's cost before this fix. Its requests and its cost after it are what the code for the fix must give.
    before_usd: Decimal
    markers: Markers
    route: Route
    calls: int
    # The filter that lists the calls behind it.
    outcome: str | None = None
    # The cause is a guess, or the cure is not certain to work.
    up_to: bool = False
    # It pays only together with a change of policy, which it includes.
    with_policy: bool = False
    # For a coding agent's fix: the size to compact at, and the compactions that this adds.
    window: int | None = None
    compactions: int = 0
    # The agent compacts idle sessions itself, and the saving is after those that nobody resumes.
    when_idle: bool = False
    # Whose TTL it changes: "main" or "subagents".
    thread: str | None = None

    @property
    def after_usd(self) -> Decimal:
        return self.before_usd - self.saving.usd


class Compression(Struct):
    """The cost of compressing history follows from these for any reduction."""

    times: int = 0
    # Reading the prompt in order to summarise it.
    reading_usd: Decimal = ZERO
    # Writing a summary as long as the history, and caching history again.
    at_full_length_usd: Decimal = ZERO


class Window(Struct):
    """One point of the sweep: compacting whenever a prompt reaches this many tokens, and no other change."""

    tokens: int
    saving: Estimate
    extra_compactions: int


class Switch(Struct):
    """The misses that one kind of change in mid-session caused, as they were billed."""

    key: str
    calls: int
    usd: Decimal


class LargestPrompt(Struct):
    coding_agent: str | None
    tokens: int
    provider: str
    model: str


class AgentPlan(Struct):
    fixes: list[Fix] = field(default_factory=list)
    # What each part of the prompt costs after them.
    part_usd: dict[str, Decimal] = field(default_factory=dict)


class AgentReplay(Struct):
    """What the user of a coding agent could change, if the app is one's."""

    # For Claude Code, and for agents that have no setting for the TTL or for idle sessions.
    with_settings: AgentPlan = field(default_factory=AgentPlan)
    without_settings: AgentPlan = field(default_factory=AgentPlan)
    sweep: list[Window] = field(default_factory=list)
    compaction: Compaction = Compaction()
    switches: list[Switch] = field(default_factory=list)
    # One for each coding agent that the calls name, the largest first. Empty if no call is in a session.
    largest: list[LargestPrompt] = field(default_factory=list)


class AgentApp(Struct, frozen=True):
    """An app whose requests a coding agent writes."""

    agents: tuple[str, ...]
    # None if the user has not said.
    subscription: bool | None = None


class AppReplay(Struct):
    calls: int = 0
    actual_usd: Decimal = ZERO
    # Today's policy, replayed like any other.
    today_usd: Decimal = ZERO
    # Each policy by itself, with no other fix.
    costs: dict[str, Estimate] = field(default_factory=dict)
    by_pings: dict[int, Estimate] = field(default_factory=dict)
    plan: list[Fix] = field(default_factory=list)
    ttls: tuple[str, ...] = ("5m", "1h")
    # Of the app's dearest calls, and after its plan.
    route: Route = Route()
    markers: Markers = Markers()
    # Calls that have a choice of policy: all but those on automatic caches or with unknown counts.
    replayed_calls: int = 0
    uncached_calls: int = 0
    assumed_prefix: int = 0
    prefix_source: str = ""
    # What its calls would have to show for the plan to be complete: "prefix", "conversation", "writes" or "counts".
    lacks: str = ""
    # For each part of the prompt: its tokens over all calls, and its cost as it is and as planned.
    part_tokens: dict[str, int] = field(default_factory=dict)
    part_usd: dict[str, dict[str, Decimal]] = field(default_factory=dict)
    compression: Compression = field(default_factory=Compression)
    for_agents: AgentReplay = field(default_factory=AgentReplay)
    # Filled in whenever the replay is read, so that a user's mark needs no new replay.
    agent: AgentApp | None = None

    @property
    def agent_plan(self) -> AgentPlan:
        if self.agent and CLAUDE_CODE in self.agent.agents:
            return self.for_agents.with_settings
        return self.for_agents.without_settings

    @property
    def fixes(self) -> list[Fix]:
        """Those that the app's user can make."""
        return self.agent_plan.fixes if self.agent else self.plan

    @property
    def ttl_fixes(self) -> list[Fix]:
        return [fix for fix in self.fixes if fix.key == AGENT_TTL]

    @property
    def keeps_policy(self) -> bool:
        return self.advised == ACTUAL and not self.ttl_fixes

    def planned_usd(self, part: str) -> Decimal:
        if self.agent:
            return self.agent_plan.part_usd.get(part, self.part_usd[part][ACTUAL])
        return self.part_usd[part][PLANNED]

    @property
    def max_pings(self) -> int:
        return min(self.by_pings, key=lambda pings: self.by_pings[pings].usd)

    @property
    def best(self) -> str:
        """The simpler policy wins a tie. A coding agent's user can neither send pings nor take markers out."""
        possible = (SHORT, LONG) if self.agent else (SHORT, NONE, LONG, KEEP_WARM)
        return min(possible, key=lambda policy: self.costs[policy].usd)

    @property
    def advised(self) -> str:
        """The cheapest policy that is worth a change, else ACTUAL. A coding agent has `ttl_fixes` instead."""
        if self.agent:
            return ACTUAL
        # Expiries that the calls do not show could make the longer TTL cheaper than either of the others.
        possible = (SHORT, LONG) if self.lacks else (SHORT, NONE, LONG, KEEP_WARM)
        worthwhile = [name for name in possible if beats(self.costs[name], self.actual_usd)]
        return min(worthwhile, key=lambda policy: self.costs[policy].usd, default=ACTUAL)

    def saving(self, policy: str) -> Decimal:
        return ZERO if policy == ACTUAL else self.actual_usd - self.costs[policy].usd


def beats(cost: Estimate, today_usd: Decimal) -> bool:
    """Its whole range must clear today's cost."""
    return cost.high_usd < today_usd and today_usd - cost.usd > today_usd * WORTH_A_CHANGE


def sum_of(estimates: list[Estimate]) -> Estimate:
    return Estimate(*(sum((estimate[end] for estimate in estimates), ZERO) for end in range(3)))


class Replay(Struct):
    apps: dict[str, AppReplay]
    unpriced_calls: int = 0
    # For a sample: one conversation in this many was replayed.
    one_in: int = 1
    apps_left_out: int = 0

    @property
    def total(self) -> AppReplay:
        """All apps under one policy."""
        apps, total = self.apps.values(), AppReplay()
        for app in apps:
            total.calls += app.calls
            total.actual_usd += app.actual_usd
            total.today_usd += app.today_usd
            total.agent = total.agent or app.agent
        for policy in (NONE, SHORT, LONG):
            total.costs[policy] = sum_of([app.costs[policy] for app in apps])
        for pings in next((app.by_pings for app in apps), [0]):
            total.by_pings[pings] = sum_of([app.by_pings[pings] for app in apps])
        total.costs[KEEP_WARM] = total.by_pings[total.max_pings]
        return total
