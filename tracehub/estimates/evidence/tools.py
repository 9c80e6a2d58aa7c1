"""The tools that shared traces name, and which of them a plan means."""

from collections import defaultdict
from collections.abc import Iterable

from tracehub.workflow.pseudonyms import Pseudonymizer, is_pseudonym
from tracehub.workflow.tools import UNKNOWN_WORDS, closeness, stems

_MOST_ALIASES = 12


class KnownTools:
    def __init__(self, names: Iterable[str]) -> None:
        self._by_first_word: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_first_word[stems(name)[-1]].append(name)
        self._stems = {
            stem for names in self._by_first_word.values() for name in names for stem in stems(name)
        }
        self._by_pseudonym: dict[str, dict[str, str]] = {}

    def __len__(self) -> int:
        return len(self._stems) * (1 + len(self._by_pseudonym))

    def recognize(self, tool: str, pseudonymizer: Pseudonymizer) -> str | None:
        """The client sends pseudonyms of a tool's stems, which mean something only if an upload named such a tool."""
        sent = tool.split(" ")
        if all(map(is_pseudonym, sent)):
            if pseudonymizer.key_id not in self._by_pseudonym:
                self._by_pseudonym[pseudonymizer.key_id] = {
                    pseudonymizer.stem_id(stem): stem for stem in self._stems
                }
            found = list(map(self._by_pseudonym[pseudonymizer.key_id].get, sent))
        else:
            found = [stem if stem in self._stems else None for stem in stems(tool)]
        return found[0] or next((stem + UNKNOWN_WORDS for stem in found if stem), None)

    def aliases(self, tool: str) -> list[str]:
        """Itself too, if it is known."""
        ranked = sorted(
            (-closeness(tool, name), name) for name in self._by_first_word.get(stems(tool)[-1], ())
        )
        return [name for rank, name in ranked[:_MOST_ALIASES] if rank]
