"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in _FENCED.findall(PAGES[page].read_text())]


def block(page, words):
    """The page's one block that holds `words`, so that a test runs the very lines that users copy."""
    (found,) = (each for each in blocks(page) if words in each.text)
    return found


def prose(page):
    return _FENCED.sub("", PAGES[page].read_text())


def code(page):
    """Each span of code in the prose, and each line of a shell or Python block."""
    lines = (each.text.splitlines() for each in blocks(page) if each.language in ("sh", "python", "yaml"))
    return re.findall(r"`([^`\n]+)`", prose(page)) + [line for each in lines for line in each]
