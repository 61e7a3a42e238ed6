"""From two ends that differ to the commit between them."""
