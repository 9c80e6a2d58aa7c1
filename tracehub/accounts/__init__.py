"""Who may do what: users, workspaces and API tokens."""
