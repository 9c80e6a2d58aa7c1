"""Following a run's files while they grow. They are only ever read, and each byte once."""
