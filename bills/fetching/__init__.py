"""Gets a provider's usage and cost from its API. Each provider is a module with `fetch`."""
