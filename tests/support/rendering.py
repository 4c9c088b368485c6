"""Markdown as a reader gets it: CommonMark with GitHub's tables, strikethrough, HTML and bare links."""

import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt


def to_html(markdown):
    parser = MarkdownIt("gfm-like", {"html": True})
    parser.linkify.set({"fuzzy_link": False})  # GitHub does not take `money.md` for an address
    return parser.render(markdown)


class Page(HTMLParser):
    """`tags` and `links` in order; `text` is all that shows, and `prose` the part of it that is outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.text, self.prose, self._in_code = [], [], "", "", False
        self.feed(to_html(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        if tag == "code":
            self._in_code, self.prose = True, self.prose + " "

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self._in_code else data

    @property
    def live_words(self):
        """What GitHub would go on to turn into a mention, a reference, a link or an emoji."""
        return re.findall(r"@\w|#\d|GH-\d|www\.|://|:\w+:", self.prose)
