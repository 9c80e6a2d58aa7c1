"""Estimates: snapshots of the models, live evidence, and the answers made from both."""
