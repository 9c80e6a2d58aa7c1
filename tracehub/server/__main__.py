import os
import sys

from django.core.management import execute_from_command_line

from tracehub.server.serve import serve


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tracehub.server.settings")
    # `serve` chooses the address that the settings are made from, so it runs before they are read.
    if sys.argv[1:2] == ["serve"]:
        serve(sys.argv[2:])
    else:
        execute_from_command_line(["tracehub manage", *sys.argv[1:]])


if __name__ == "__main__":
    main()
