"""A page's text, decoded as a browser would. In a tab, load webencodings before importing this."""

import re

import webencodings

from tabloop.text import decode

_DECLARED = re.compile(
    rb"""\A\s*+<\?xml[^>]*?encoding=["']([\w.:-]++)|<!--.*?(?:-->|\Z)"""
    rb"""|<meta\s[^<>]*?charset\s*+=[\s"']*+([\w.:-]++)""",
    re.IGNORECASE | re.DOTALL,
)


def page_text(page: bytes, charset: str | None, *, is_markup: bool) -> str:
    """`charset` is the one that the server states. Failing that, HTML and XML may state their own."""
    encoding = webencodings.lookup(charset or "")
    if is_markup and not encoding:
        labels = (found[1] or found[2] or b"" for found in _DECLARED.finditer(page))
        encoding = next(filter(None, (webencodings.lookup(label.decode()) for label in labels)), None)
        if encoding and encoding.name.startswith("utf-16"):  # The label was legible as ASCII, so it is wrong.
            encoding = None
    codec = encoding.codec_info.name if encoding else charset
    return decode(page, "gb18030" if codec == "gbk" else codec)  # Browsers read GBK as its superset.
