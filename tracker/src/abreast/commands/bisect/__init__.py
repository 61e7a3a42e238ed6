"""Given an older commit and a slower newer one, finds the commit between them that caused the slowdown."""
