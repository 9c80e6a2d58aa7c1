"""Filling the pool with runs that labs have published."""
