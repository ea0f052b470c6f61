"""One Chromium for all the tests of a process."""

import asyncio
import re
from contextlib import contextmanager
from secrets import token_hex

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import need

expect.set_options(timeout=30_000)
SESSION_COOKIE = "cachemeter_session"
# Chromium draws parts of its own window as web pages, and keeps a spare process, anew for each context.
COSTLY_FEATURES = "WebUIOmniboxPopup WebUIOmniboxAimPopup InitialWebUI SpareRendererForSitePerProcess"
# Playwright turns these off itself, but our flag takes the place of its flag.
DISTURBING_FEATURES = """
    AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose
    HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints
    PaintHolding PreconnectToSearch ThirdPartyStoragePartitioning
"""
FEATURES_OFF = ",".join(COSTLY_FEATURES.split() + DISTURBING_FEATURES.split())
FLAGS = ["--disable-background-networking", "--disable-gpu", f"--disable-features={FEATURES_OFF}"]
COPY_SESSION = """
    INSERT INTO django_session (session_key, session_data, expire_date)
    SELECT %s, session_data, expire_date FROM django_session WHERE session_key = %s
"""
# Rules of less impact are not run at all: some of them are the slowest.
SERIOUS_VIOLATIONS = """async () => {
    const lesser = axe._audit.rules.filter((rule) => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(lesser.map((rule) => [rule.id, { enabled: false }]));
    const { violations } = await axe.run({ rules, resultTypes: ["violations"] });
    const serious = violations.filter((found) => ["serious", "critical"].includes(found.impact));
    return serious.map((found) => [found.id, found.nodes[0].html]);
}"""


def serious_violations(page):
    """What axe finds on the page as it now looks: each rule's id, with the first element that breaks it."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT + ";null")
    return page.evaluate(SERIOUS_VIOLATIONS)


class Browser:
    def __init__(self):
        program = need("chromium", "chromium-browser", "google-chrome")
        self.playwright = sync_playwright().start()
        self.loop = asyncio.get_running_loop()
        self.sessions = {}
        with self.in_use():
            self.chromium = self.playwright.chromium.launch(executable_path=program, args=FLAGS)

    @contextmanager
    def in_use(self):
        """Playwright leaves its event loop marked as running, and Django and `asyncio.run` then refuse to work."""
        asyncio._set_running_loop(self.loop)
        try:
            yield
        finally:
            asyncio._set_running_loop(None)

    def close(self):
        with self.in_use():
            self.chromium.close()
            self.playwright.stop()

    def sign_up(self, server):
        """Returns the key of the owner's session."""
        with self.chromium.new_context() as context:
            page = context.new_page()
            page.goto(server.welcome_url)
            page.fill("[name=username]", "owner")
            for field in page.locator("[type=password]").all():
                field.fill("a long pass phrase")
            page.click("main button")
            page.get_by_text("Sign out").wait_for(state="attached")
            return next(cookie["value"] for cookie in context.cookies() if cookie["name"] == SESSION_COOKIE)

    def new_session(self, server):
        """A copy of the owner's first, so that what one test keeps in its session does not reach another."""
        if server not in self.sessions:
            self.sessions[server] = self.sign_up(server)
        key = token_hex(16)
        with server.database() as database:
            database.execute(COPY_SESSION, [key, self.sessions[server]])
        return key

    @contextmanager
    def signed_in(self, server, expected_errors):
        problems = []
        with self.chromium.new_context(viewport={"width": 1280, "height": 900}) as context:
            context.add_cookies([{"name": SESSION_COOKIE, "value": self.new_session(server), "url": server.url}])
            page = context.new_page()
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
            yield page
        for pattern in expected_errors:
            problems = [problem for problem in problems if not re.search(pattern, problem)]
        assert problems == []
