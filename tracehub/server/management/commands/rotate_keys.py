from typing import Any

from django.core.management.base import BaseCommand

from tracehub.accounts import audit
from tracehub.core.schema import migrate
from tracehub.server.rotation import rotate_keys


class Command(BaseCommand):
    help = "Makes new keys, and encrypts everything anew. The hub may be running. Pseudonyms do not change."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        migrate()
        done = rotate_keys()
        audit.record(None, "rotate keys", "")
        self.stdout.write(f"Encrypted {done['values']:,} values and {done['files']:,} files under a new key.")
        if done["unreadable"]:
            self.stderr.write(f"No key opens {done['unreadable']:,} others, which were left as they are.")
        self.stdout.write("The next restart takes up the new session secret, which signs everyone out.")
