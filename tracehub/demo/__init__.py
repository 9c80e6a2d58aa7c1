"""Example traces: a simulator of synthetic ones, recorded real ones, and the demo that loads them."""
