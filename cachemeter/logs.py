"""Keeps secrets out of the log, whichever library quotes them."""

import logging
import re

SECRETS = re.compile(
    r"(?<=cm_)[\w-]{20,}"  # API keys
    r"|(?:(?<=/welcome/)|(?<=/join/)|(?<=/reset/))[^\s'\"]+"  # links that sign someone in
    r"|(?<=://)[^\s/@:]*:[^\s/]*(?=@)"  # a URL's user and password
)


class Redacting(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self.secrets = list(filter(None, secrets))

    def format(self, record: logging.LogRecord) -> str:
        text = SECRETS.sub("…", super().format(record))
        for secret in self.secrets:
            text = text.replace(secret, "…")
        return text
