"""The report as a PDF. Users' text reaches typst only as JSON data, never as markup."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings

from dashboard.reports import drawings
from dashboard.reports.sheet import Sheet

# So that names in these scripts show on a server with no fonts. Installed fonts cover the rest.
FONT_PACKAGES = (
    *(f"fontpkg_noto_sans{script}" for script in ("", "_arabic", "_devanagari", "_thai")),
    "cvttf_NotoSansCJK_Regular",
)
PARTS = """
    title headline summary status tiles reconciliation changes origins losses breakdowns
    is_unpriced recommendations no_recommendations appendix
"""


@cache
def fonts() -> Any:
    import typst

    specs = [find_spec(name) for name in FONT_PACKAGES]
    return typst.Fonts(font_paths=[Path(spec.origin).parent for spec in specs if spec and spec.origin])


def render(sheet: Sheet) -> bytes:
    import typst

    data = {"project": sheet.document["project"], **{name: getattr(sheet, name) for name in PARTS.split()}}
    data["days"] = drawings.cost_per_day(sheet.days)
    data["waterfall"] = sheet.changes and drawings.waterfall(sheet.changes["bars"])
    template = settings.BASE_DIR / "templates" / "reports" / "report.typ"
    inputs = {"report": msgspec.json.encode(data).decode()}
    return bytes(typst.compile(template, font_paths=fonts(), sys_inputs=inputs))
