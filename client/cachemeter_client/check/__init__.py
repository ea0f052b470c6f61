"""Checks that an app's requests would hit the cache. It sends nothing. See docs/check.md.

client-js/src/check/ has the same files, and both pass client/check-cases.json.
"""

from cachemeter_client.check.checker import assert_caches, check_requests
from cachemeter_client.check.report import Finding, Report, Usage

__all__ = ["Finding", "Report", "Usage", "assert_caches", "check_requests"]
