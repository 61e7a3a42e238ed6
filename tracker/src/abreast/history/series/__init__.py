"""Finding steps and creep in one series of numbers."""
