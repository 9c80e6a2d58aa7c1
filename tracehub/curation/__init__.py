"""What staff do for the pool: review, quarantine, approve, label, publish and retry."""
