class Refused(Exception):
    """A service will not do what was asked. The message is for the user."""
