"""Reading and writing the files of a results folder."""
