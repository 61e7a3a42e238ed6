"""Levels and changes from runs that `abreast record` measured in pairs."""
