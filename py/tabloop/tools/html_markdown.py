"""A web page as Markdown. In a tab, load markdownify and html5lib before importing this."""

import re
import warnings
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

from tabloop.text import fenced

_UNSEEN = ("head", "script", "style", "template", "svg", "iframe", "noembed", "noframes")
_LANGUAGE = re.compile(r"(?:^| )(?:language-|lang-|highlight-(?:source-)?|brush: ?)([\w+#]+)")


@lru_cache(maxsize=1)  # A long page is asked for again for each of its parts.
def markdown(page: str, url: str) -> str:
    """The title, the main content, then what surrounds it."""
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        # html5lib closes the tags that HTML lets a page leave open, as a browser does.
        soup = BeautifulSoup(page, "html5lib")
    title = " ".join(tag.get_text().split()) if (tag := soup.select_one("head > title")) else ""
    if base := soup.find("base", href=True):
        url = _absolute(url, base["href"]) or url
    for tag in soup.find_all(_UNSEEN):
        tag.extract()
    for tag in soup.find_all(True):
        _resolve_addresses(tag, url)
    for table in soup.find_all("table"):
        _flatten_if_layout(table)
    main = soup.select_one("main, [role=main]")
    converter = _PageConverter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sub_symbol="<sub>",
        sup_symbol="<sup>",
    )
    parts = [converter.convert_soup(each).strip() for each in ([main.extract(), soup] if main else [soup])]
    return (f"Title: {title}\n\n" if title else "") + "\n\n---\n\n".join(filter(None, parts))


def _resolve_addresses(tag: Tag, url: str) -> None:
    """Keep only addresses that can be fetched. A link within the page leads nowhere new."""
    tag.attrs.pop("title", None)
    for name in tag.attrs.keys() & {"href", "src", "poster"}:
        tag[name] = "" if str(tag[name]).startswith("#") else _absolute(url, tag[name])


def _flatten_if_layout(table: Tag) -> None:
    """A cell of Markdown holds one line, which would ruin a block of code, a heading or another table."""
    if table.find(("table", "pre", "h1", "h2", "h3")):
        for tag in table.find_all(("thead", "tbody", "tfoot", "tr", "td", "th")):
            if tag.find_parent("table") is table:
                tag.name = "div"


def _absolute(base: str, address: object) -> str:
    try:
        url = urljoin(base, str(address).strip()).replace(" ", "%20")
    except ValueError:
        return ""
    return url if url.lower().startswith(("http:", "https:", "mailto:")) else ""


class _PageConverter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Name the language, and make the fence longer than any in the code."""
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        for row in el.find_all("div"):  # Some highlighters make each line an element.
            row.append("" if row.get_text().endswith("\n") else "\n")
        if not (code := el.get_text().strip("\n").rstrip()):
            return ""
        near = filter(None, [el.code, el, el.parent, el.parent and el.parent.parent])
        language = _LANGUAGE.search(
            " ".join(name for tag in near for name in tag.get_attribute_list("class"))
        )
        return f"\n\n{fenced(code, language[1] if language else '')}\n\n"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        alt = " ".join(str(el.get("alt", "")).split())
        return f"![{alt}]({el['src']})" if el.get("src") and "_inline" not in parent_tags else alt

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> Any:
        return super().convert_td(el, text.replace("|", "\\|"), parent_tags)  # type: ignore[misc]

    convert_th = convert_td
