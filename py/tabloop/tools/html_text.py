"""The text that a reader of a web page would see."""

import re
from html.parser import HTMLParser


def readable(html: str) -> str:
    reader = _TextReader()
    reader.feed(html)
    reader.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(reader.pieces)).strip()


class _TextReader(HTMLParser):
    UNSEEN = ("script", "style", "template", "svg")
    BLOCKS = re.compile(r"p|div|br|li|tr|h\d|pre|title|section|article|dt|dd")

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen_depth += tag in self.UNSEEN
        self.pieces.append("\n" if self.BLOCKS.fullmatch(tag) else " " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self._unseen_depth = max(0, self._unseen_depth - (tag in self.UNSEEN))
        self.pieces.append("\n" if self.BLOCKS.fullmatch(tag) else "")

    def handle_data(self, data: str) -> None:
        if not self._unseen_depth:
            self.pieces.append(data)
