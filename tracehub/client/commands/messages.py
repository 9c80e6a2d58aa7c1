"""Lines for people. Names from a user's files or from the hub are text, and cannot steer a terminal."""

import sys


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(message: str) -> None:
    """On standard error, so that the output stays fit for a pipe."""
    print(printable(message), file=sys.stderr)
