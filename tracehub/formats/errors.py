class UnreadableFile(Exception):
    """The rest of a file cannot be read. Cause and place quote nothing from it."""

    def __init__(self, cause: str, place: str = "", file: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.file = file


class PastLimit(UnreadableFile):
    """The input as a whole is too large, so nothing more of it is read."""
