"""What the hub is timed against: plain Django REST framework, served by the same processes."""
