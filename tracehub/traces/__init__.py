"""Uploads, and the traces that they become."""
