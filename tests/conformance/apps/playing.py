"""What the Python apps share. Each plays the scenario once for every app name on its command line."""

import json
import os
import sys
import time
import traceback
from datetime import UTC, datetime
from functools import partial

import manual

CLAUDE = "claude-sonnet-4-6"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-6"
GPT = "gpt-5.6-sol"
GEMINI = "gemini-3.5-flash"

QUESTION = "Where is my order?"
MARKER = {"type": "ephemeral", "ttl": "1h"}
INSTRUCTIONS = "You help customers."
SYSTEM = [{"type": "text", "text": INSTRUCTIONS, "cache_control": MARKER}]
NO_ARGUMENTS = {"type": "object", "properties": {}}
FUNCTION = {"name": "look_up", "description": "Finds the order.", "parameters": NO_ARGUMENTS}


def look_up() -> str:
    """Finds the order."""
    return "shipped"


class App:
    """Its name is a route, and then `-plain` or `-streamed`. These words may come before the route:

    `metered_`: it reports through the client, and not by the manual's recipe.
    `async_`: it uses the library's async functions.
    `broken_`: its system prompt holds the time.
    """

    def __init__(self, name):
        self.name = name
        route, _, mode = name.rpartition("-")
        self.route = route.removeprefix("metered_").removeprefix("async_").removeprefix("broken_")
        self.is_metered, self.is_async, self.is_broken = ("metered_" in name), ("async_" in name), ("broken_" in name)
        self.streamed = mode == "streamed"
        self.url = f"{os.environ['PROVIDER_URL']}/{name}"
        self.names = {}
        exec(manual.snippet("docs/sending.md", "def report"), self.names)
        self.names["report"] = partial(self.names["report"], app=name)

    def start(self):
        self.names["started"] = time.time()

    def steps(self):
        for step in range(3):
            self.start()
            yield step

    def follow(self, source, **names):
        """Runs a row of the manual's table of recipes."""
        if not self.is_metered:
            exec(manual.recipe(source), self.names | names)

    def set_up(self, containing, **names):
        """Runs a snippet of the manual's page on integrations, and returns the names that it defines."""
        exec(manual.snippet("docs/integrations.md", containing).replace("support-bot", self.name), names)
        self.meter = names["meter"]
        return names

    def instructions(self):
        return f"{INSTRUCTIONS} It is {datetime.now(UTC)}." if self.is_broken else INSTRUCTIONS

    def marked_instructions(self):
        return [SYSTEM[0] | {"text": self.instructions()}]

    def tell(self, **facts):
        """For the test to check."""
        print(f"\n{self.name} tells {json.dumps(facts)}")


def play(routes):
    for name in sys.argv[1:]:
        app = App(name)
        try:
            routes[app.route](app)
        except Exception:
            # Its own test will fail for lack of calls, and show this. The other apps still run.
            print(name, traceback.format_exc(), file=sys.stderr)
