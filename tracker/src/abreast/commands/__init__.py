"""What each command that measures does. Each gives the sampler its tasks and says when to stop."""
