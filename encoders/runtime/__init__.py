"""A plan's runtime, learned from many other plans."""
