"""Where a prompt changed, from the short hashes of two calls' tools, blocks or messages."""
