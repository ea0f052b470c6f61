"""How long `cachemeter-ship` takes to read Claude Code's logs, against `kvleak audit`, a tool that reads the same.

Each runs as a user would run it: as a process, from an environment of its own, with an empty home folder.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
PEER = "kvleak==0.12.0"
ROUNDS = 15


def install(folder: Path, *requirements: str) -> Path:
    """Returns the new environment's folder of programs."""
    uv = ROOT / ".tools/bin/uv"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    options = ["--quiet", "--compile-bytecode", "--reinstall-package", "cachemeter-client", "--python", str(folder)]
    subprocess.run([uv, "pip", "install", *options, *requirements], cwd=folder, check=True)
    return folder / "bin"


def reading_seconds(folder: Path, logs: Path) -> dict[str, float]:
    """The median of several rounds. The programs take turns, since a shared machine's speed drifts."""
    home = folder / "home"
    home.mkdir(parents=True)
    client = ROOT / "client"
    # A dry run does all but send: it reads, makes each record, and writes it out as JSON.
    commands: dict[str, list[Path | str]] = {
        "kvleak": [install(folder / "kvleak", PEER) / "kvleak", "audit", "--path", logs],
        "with msgspec": [install(folder / "fast", f"{client}[fast]") / "cachemeter-ship", "--dry-run", logs],
        "without msgspec": [install(folder / "plain", str(client)) / "cachemeter-ship", "--dry-run", logs],
    }
    environment = {"HOME": str(home), "PATH": os.defpath}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
            times[name].append(time.perf_counter() - began)
    return {name: median(seconds) for name, seconds in times.items()}
