"""Pull-request comments, and the branch that holds the results."""
