"""The members' pages: thin views over the apps' services."""
