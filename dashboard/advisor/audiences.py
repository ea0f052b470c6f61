"""Chooses between the words for a developer and those for a coding agent's user."""

from analysis.replay.results import AgentApp
from dashboard.advisor import agent_fixes, fixes
from dashboard.advisor.fixes import Words

DEVELOPER, CODING_AGENT = "developer", "coding_agent"


def audience_of(agent: AgentApp | None) -> str:
    return CODING_AGENT if agent else DEVELOPER


def words_for_a_miss(outcome: str, remedy: str | None, agent: AgentApp | None, changed: str | None = None) -> Words:
    if agent:
        return agent_fixes.words_for_a_miss(outcome, remedy, agent, changed)
    return fixes.words_for_a_miss(outcome, remedy)


def billing_note(agents: list[AgentApp]) -> str:
    """Empty if all are known to be paid for by the token."""
    answers = {agent.subscription for agent in agents}
    if answers <= {False}:
        return ""
    return agent_fixes.BILLING[True if answers == {True} else None]
