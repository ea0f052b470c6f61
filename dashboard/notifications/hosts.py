"""Keeps webhooks out of the server's own network."""

import ipaddress
import socket

from django.conf import settings

from dashboard.notifications.failures import NotTaken


def check_host(host: str) -> None:
    if settings.ALLOW_PRIVATE_DESTINATIONS:
        return
    try:
        addresses = [ipaddress.ip_address(entry[4][0]) for entry in socket.getaddrinfo(host.strip("[]"), None)]
    except (OSError, ValueError):
        raise NotTaken(f"The host {host} cannot be found.") from None
    if not all((getattr(address, "ipv4_mapped", None) or address).is_global for address in addresses):
        raise NotTaken(
            f"{host} is a private or loopback address. CACHEMETER_ALLOW_PRIVATE_DESTINATIONS=true allows those."
        )
