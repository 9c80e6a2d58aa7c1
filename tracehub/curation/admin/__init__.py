"""Every model's admin. They live in this app because their actions call its services."""

from tracehub.curation.admin import accounts, metadata, records, review, snapshots, work

__all__ = ["accounts", "metadata", "records", "review", "snapshots", "work"]
