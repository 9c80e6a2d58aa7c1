"""What a snapshot has learned, and how workflows are put to it."""
