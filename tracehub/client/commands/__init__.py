"""What the commands do: read the options, call the client, and print."""
