"""Engines' files in, workflows out. `registry` says how a new engine plugs in."""

from tracehub.formats.reading import read, read_paths

__all__ = ["read", "read_paths"]
