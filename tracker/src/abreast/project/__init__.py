"""The project under test: its config, settings, repository and accepted slowdowns."""
