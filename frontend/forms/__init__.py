"""What the pages' forms take, and how it is checked."""
