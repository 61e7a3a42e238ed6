"""Reports. They read verdicts and never make them."""
