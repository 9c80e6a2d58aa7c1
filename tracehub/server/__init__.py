"""The Django project: settings, routes, and the processes that make up a hub."""
