"""The static site. It shows the history's events, and never judges for itself."""
