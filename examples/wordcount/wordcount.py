"""Counts the words of a text."""

from collections import Counter


def count_words(text: str) -> Counter[str]:
    words = text.lower().split()
    return Counter(words)


def longest_word(text: str) -> str:
    return max(text.split(), key=len)
