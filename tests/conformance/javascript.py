"""Runs apps that use the JavaScript client, which is packed and installed as Set-up says."""

import html
import json
import re
import shlex
import shutil
import subprocess

from tests.conformance import building
from tests.support.servers import need

SET_UP = building.ROOT / "templates/pages/setup.html"
CHECKOUT = "/path/to/cachemeter"
# The package exports no fingerprints, so this goes to its files.
FINGERPRINTING = """
    import { readFileSync } from "node:fs";
    const load = (name) => import(`./node_modules/cachemeter-client/dist/esm/fingerprints/${name}.js`);
    const { Fingerprints } = await load("linking");
    const { Prompt } = await load("prompt");
    const { snapshotOf } = await load("snapshot");
    for (const request of JSON.parse(readFileSync("requests.json", "utf8"))) {
      const link = new Fingerprints("key", true).link(snapshotOf(new Prompt(request, process.argv[1])), {});
      console.log(JSON.stringify((await link.described).segments));
    }
"""


def on_set_up(name):
    """A snippet of the Set-up page."""
    return html.unescape(re.search(rf'(?s)<pre id="{name}"[^>]*>(.*?)</pre>', SET_UP.read_text())[1])


def install_client(scratch):
    """From a copy in which nobody has run `npm install`. Returns the folder of the app that now has the client."""
    need("npm")
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(building.ROOT / "client-js", scratch / "checkout/client-js", ignore=built)
    (app := scratch / "app").mkdir()
    (app / "package.json").write_text('{"type": "module"}')
    command = on_set_up("npm").replace(CHECKOUT, shlex.quote(str(scratch / "checkout")))
    run(["sh", "-ec", f"export npm_config_audit=false; {command}"], app)
    return app


def run(command, folder, variables=None):
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def segments_of(requests, form, installed):
    (installed / "requests.json").write_text(json.dumps(requests))
    result = run([need("node"), "--input-type=module", "--eval", FINGERPRINTING, form], installed)
    return [json.loads(line) for line in result.stdout.rstrip().split("\n")]


class Project:
    """An app's folder, which finds an environment's libraries one level up, so that the environment stays as it is."""

    def __init__(self, rig, installed, environment, *scripts):
        self.rig, self.environment, self.folder = rig, environment, rig.home / environment / "app"
        shutil.copytree(installed, self.folder)
        (self.folder.parent / "node_modules").symlink_to(building.built(environment) / "node_modules")
        for script in ("client_playing.ts", *scripts):
            shutil.copy(building.APPS / script, self.folder)
        tools = building.built("javascript") / "node_modules"
        options = ["--strict", "--module", "nodenext", "--skipLibCheck", "--types", "node"]
        run([tools / ".bin/tsc", *options, "--typeRoots", tools / "@types", *scripts], self.folder)

    def run(self, script, *arguments, **variables):
        """Returns the script's standard output."""
        result = run([need("node"), script, *arguments], self.folder, self.rig.variables | variables)
        self.rig.output += result.stdout + result.stderr
        return result.stdout

    def run_snippet(self, code, **variables):
        (self.folder / "snippet.js").write_text(code)
        return self.run("snippet.js", **variables)
