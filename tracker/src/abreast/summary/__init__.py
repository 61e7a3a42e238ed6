"""What reports say about a result, decided once for the terminal, the comment and the site."""
