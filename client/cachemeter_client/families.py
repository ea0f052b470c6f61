"""One name for a model, however a route or a reseller spells it."""

import re

BEDROCK_ID = re.compile(
    r"(?:arn:aws[^/]{0,256}/)?(?:(?P<geography>us|eu|au|jp|ca|in|apac|us-gov|global)\.)?"
    r"(?:anthropic|amazon|meta|mistral|openai|deepseek|cohere|qwen|google|writer"
    r"|xai|moonshot|moonshotai|nvidia|zai|minimax|ai21)\."
)
DECORATION = r"(?:-v\d+|:\w+|[-@]20\d{6}|-20\d\d-\d\d-\d\d|-latest|@default)"
# No real name has more in a row. Without a limit, a search would read a long run again from each of its members.
MOST_DECORATIONS = 8
DECORATIONS = re.compile(f"{DECORATION}{{1,{MOST_DECORATIONS}}}$")
TOO_MANY_DECORATIONS = re.compile(f"{DECORATION}{{{MOST_DECORATIONS + 1}}}")
# Claude Code's "[1m]", and what only says which proxy or API the call went through.
NOISE = re.compile(r"\[\w+\]$|^litellm(_proxy)?[/:]")
VERSION_FIRST = re.compile(r"^claude-([4-9](?:-\d)?)-([a-z]+)")


def bare(model: str) -> str:
    """Without a reseller's prefix."""
    return BEDROCK_ID.sub("", model, count=1).rpartition("/")[2]


def geography(model: str) -> str | None:
    """The prefix of one of Bedrock's cross-region profiles, such as `eu` or `global`."""
    found = BEDROCK_ID.search(model)
    return found["geography"] if found else None


def family(model: str) -> str:
    """One spelling for a model's alias, its dated snapshot and its resellers' names for it."""
    name = DECORATIONS.sub("", bare(model))
    if name.startswith("claude"):
        name = VERSION_FIRST.sub(r"claude-\2-\1", name.replace(".", "-"))
    return name.removesuffix("-0")
