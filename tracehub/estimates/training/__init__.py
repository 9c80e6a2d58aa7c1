"""From the shared traces to a published snapshot."""
