"""The parameters of a page's address, and changes to them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from dashboard import parameters
from dashboard.parameters import COMPARISON_NAMES, WITHOUT
from stats.dimensions import TAG

# The values of each parameter. None of the lists is empty.
Address = dict[str, list[str]]

RANGE_NAMES = ("range", "from", "to", "through")
# The released way to give one tag. The tag picker sends it too.
TAG_PAIR = ("tag", "tag_value")
PAGING_NAMES = ("page", "cursor")


def is_shared(name: str) -> bool:
    """Whether the parameter goes from page to page. Any other is one page's own."""
    return parameters.is_filter(name) or name in (*RANGE_NAMES, *COMPARISON_NAMES, "tz")


def read(query: parameters.Query) -> Address:
    address: Address = {}
    for name in query:
        if name not in TAG_PAIR and (values := parameters.values(query, name)):
            address[name] = values
    key, value = (parameters.text(query, name) for name in TAG_PAIR)
    if key and value:
        address[TAG + key] = [*address.get(TAG + key, []), value]
    for name in filter(parameters.is_filter, address):
        address[name] = list(dict.fromkeys(address[name]))
    return address


def changed(address: Address, changes: Mapping[str, Any]) -> Address:
    """A change is a value, a list of values, or None to remove the parameter. A new range replaces the old."""
    result = dict(address)
    if any(name in changes for name in RANGE_NAMES):
        result = {name: values for name, values in result.items() if name not in RANGE_NAMES}
    # `without` belongs to the filters that it names: it goes when one of them is replaced, and stays otherwise.
    lacking = [name for name in address.get(WITHOUT, []) if name not in changes]
    for name, change in changes.items():
        result[name] = as_values(change)
    if WITHOUT not in changes or changes[WITHOUT]:
        result[WITHOUT] = list(dict.fromkeys(lacking + as_values(changes.get(WITHOUT))))
    return {name: values for name, values in result.items() if values}


def as_values(change: Any) -> list[str]:
    values = change if isinstance(change, list | tuple) else [change]
    return [str(value) for value in values if value not in (None, "")]


def without_value(address: Address, name: str, value: str) -> Address:
    return address | {name: [other for other in address[name] if other != value]}


def as_fields(address: Address) -> list[tuple[str, str]]:
    """Names and values, for a form's hidden fields."""
    fields = []
    for name, values in address.items():
        fields += [(name, value) for value in values]
    return fields


def as_suffix(address: Address) -> str:
    """What follows the path."""
    fields = as_fields(address)
    return f"?{urlencode(fields)}" if fields else ""
