import wordcount


class Text:
    params = (100, 1000)
    param_names = ("lines",)

    def setup(self, lines: int) -> None:
        self.text = "the quick brown fox jumps over the lazy dog\n" * lines

    def time_count_words(self, lines: int) -> None:
        wordcount.count_words(self.text)

    def time_longest_word(self, lines: int) -> None:
        wordcount.longest_word(self.text)
