"""The command line: one module for each group of commands. It only wires the other layers."""
