"""The account pages: signing in, workspaces and tokens."""
