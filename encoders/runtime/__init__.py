"""Models of a workflow's overall runtime. A "level" is log(1 + seconds)."""
