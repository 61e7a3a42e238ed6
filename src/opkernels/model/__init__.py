"""`optimize`: capture a module's forward as a graph, and rewrite it around our convolutions."""
