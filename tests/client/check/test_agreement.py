"""The check against a provider that keeps a real cache."""

import pytest

from cachemeter_client import check_requests
from tests.client.check.caching_provider import CachingProvider
from tests.client.check.sequences import MODELS, App, faults_of


def agreed_report(requests):
    """The report, once each of its reads and writes is found to be the provider's."""
    provider, report = CachingProvider(), check_requests(requests)
    for request, usage in zip(requests, report.usage, strict=True):
        read, write = provider.send(request) or (0, 0)
        assert (usage.read > 0) == (read > 0), usage
        # The two spell JSON differently, and OpenAI reads in steps of 128.
        assert usage.read == pytest.approx(read, rel=0.01, abs=128), usage
        assert usage.write == pytest.approx(write, rel=0.05, abs=20), usage
    return report


@pytest.mark.parametrize("model", MODELS)
def test_a_healthy_app_passes_and_hits(model):
    for seed in range(12):
        requests, _ = App(seed, model).healthy()
        report = agreed_report(requests)
        assert report.findings == [], seed
        assert all(usage.read for usage in report.usage[1:])


@pytest.mark.parametrize(("model", "fault"), [(model, fault) for model in MODELS for fault in faults_of(model)])
def test_a_fault_is_found_where_the_provider_misses(model, fault):
    for seed in range(3):
        requests = App(f"{fault} {seed}", model).ending_in(fault)
        report = agreed_report(requests)
        at_fault = [1, 2, 3] if fault == "short" else [len(requests)]
        expected = [(number, faults_of(model)[fault]) for number in at_fault]
        assert [(finding.request, finding.kind) for finding in report.findings] == expected, seed
