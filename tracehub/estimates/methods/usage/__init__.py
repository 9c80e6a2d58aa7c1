"""The learned usage model."""
