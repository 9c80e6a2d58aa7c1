"""Which runs count for a plan: finding, reading and keeping them."""
