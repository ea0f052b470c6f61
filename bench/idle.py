"""What `cachemeter serve` needs when nothing is happening."""

import os
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil

from bench import rig

PAUSE_SECONDS = 15


def start_and_rest(home: Path) -> tuple[float, float]:
    """Seconds until /healthz answers, and MB of PSS once the demo is analysed and a summary has been read."""
    port, environment = rig.free_port(), {**os.environ, "CACHEMETER_DATA_DIR": str(home)}
    command = [sys.executable, "-m", "cachemeter"]
    began = time.perf_counter()
    with subprocess.Popen(
        [*command, "serve", "--demo", "--port", str(port)], env=environment, stdout=subprocess.DEVNULL
    ) as serve:
        try:
            rig.wait_for(lambda: rig.answers(port), 120)
            seconds = time.perf_counter() - began
            key = subprocess.check_output(
                [*command, "key", "create", "Demo (simulated)", "--scope", "read"], env=environment
            )
            http = httpx2.Client(headers={"Authorization": f"Bearer {key.decode().strip()}"}, trust_env=False)
            rig.wait_for(lambda: not http.get(f"http://127.0.0.1:{port}/api/v1/summary").json()["pending"])
            http.get(f"http://127.0.0.1:{port}/api/v1/calls?limit=50").raise_for_status()  # loads the prices
            time.sleep(PAUSE_SECONDS)
            roots = [
                psutil.Process(serve.pid),
                psutil.Process(int((home / "postgres/postmaster.pid").read_text().split()[0])),
            ]
            return seconds, sum(map(rig.memory_of, roots)) / 1e6
        finally:
            serve.terminate()
