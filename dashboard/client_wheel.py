"""Offers the client as a wheel, since it is on no registry. The wheel is made from the copy that the server runs."""

import base64
import hashlib
import io
import tomllib
import zipfile
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

import cachemeter_client

PACKAGE = Path(cachemeter_client.__file__).parent
WHEEL = "Wheel-Version: 1.0\nGenerator: cachemeter\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
PLAIN_FILE = 0o100644 << 16


@login_not_required
@require_safe
def download(request: HttpRequest, name: str) -> HttpResponse:
    """Open to all, as installers have no session. It holds only the client's public source."""
    if name != file_name():
        raise Http404
    etag = f'"{hashlib.sha256(wheel()).hexdigest()}"'
    headers = {"ETag": etag, "Cache-Control": "no-cache"}
    response = HttpResponse(wheel(), content_type="application/zip", headers=headers)
    return get_conditional_response(request, etag, response=response) or response


def file_name() -> str:
    return f"{name_and_version()}-py3-none-any.whl"


def name_and_version() -> str:
    return f"{PACKAGE.name}-{project()['version']}"


def beside_package(name: str) -> str:
    """A file of `client/`. The server's own wheel has them among its metadata."""
    if PACKAGE.parent.name == "client":
        return (PACKAGE.parent / name).read_text(encoding="utf-8")
    return distribution("cachemeter").read_text(f"extra_metadata/client-{name}") or ""


@cache
def project() -> dict[str, Any]:
    table: dict[str, Any] = tomllib.loads(beside_package("pyproject.toml"))["project"]
    return table


@cache
def wheel() -> bytes:
    """The same bytes in every process, since the entries are in order and have no time."""
    files = {}
    for path in sorted([*PACKAGE.rglob("*.py"), PACKAGE / "py.typed"]):
        files[path.relative_to(PACKAGE.parent).as_posix()] = path.read_bytes()
    folder = f"{name_and_version()}.dist-info"
    files[f"{folder}/METADATA"] = metadata().encode()
    files[f"{folder}/WHEEL"] = WHEEL.encode()
    files[f"{folder}/entry_points.txt"] = entry_points().encode()
    files[f"{folder}/licenses/LICENSE"] = beside_package("LICENSE").encode()
    files[f"{folder}/RECORD"] = f"{listing(files)}{folder}/RECORD,,\n".encode()

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = PLAIN_FILE
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def metadata() -> str:
    client = project()
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {client['name']}",
        f"Version: {client['version']}",
        f"Summary: {client['description']}",
        f"License-Expression: {client['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {client['requires-python']}",
    ]
    lines += [f"Requires-Dist: {requirement}" for requirement in client["dependencies"]]
    for extra, requirements in client["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        for requirement in requirements:
            package, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker else ""
            lines.append(f"Requires-Dist: {package}; {condition}extra == '{extra}'")
    return "\n".join(lines) + "\n"


def entry_points() -> str:
    lines = []
    for group, entries in {"console_scripts": project()["scripts"], **project()["entry-points"]}.items():
        lines.append(f"[{group}]")
        lines += [f"{name} = {target}" for name, target in entries.items()]
    return "\n".join(lines) + "\n"


def listing(files: dict[str, bytes]) -> str:
    lines = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    return "".join(lines)
