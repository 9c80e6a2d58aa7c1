"""Every law, for every kind of asker, on every size of hub. A package, so that its hubs end with it."""
