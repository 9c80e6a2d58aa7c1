"""Curation over REST: `members` for everyone, and the rest for staff."""
