from tests.client.conftest import home, tracehub, write

__all__ = ["home", "tracehub", "write"]
