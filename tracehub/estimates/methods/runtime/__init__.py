"""The learned runtime model."""
