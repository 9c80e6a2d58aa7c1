"""The graph encoder: from a plan to a point, near which the like plans lie."""
