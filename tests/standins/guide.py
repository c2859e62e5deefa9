"""A site with one page, behind a redirect, and the Markdown that a model should get of it."""

from http.server import BaseHTTPRequestHandler

HTML = """<!doctype html><meta charset=windows-1251><title>Гид</title><style>p {}</style>
<nav><a href="/">Home</a> <a href="javascript:menu()">Menu</a> <a href="http://[">Broken</a></nav>
<main><h1><a href="#top">Set_up</a></h1><script>track()</script>
<p>See <a href="../api/a b.html?x=1&amp;y=2" title="More">the API</a>, 2<sup>8</sup>.
<p><img src="data:image/png;base64,AAAA" alt="A plot"> <img src="logo.png" alt="Logo">
<ul><li>One<li>Two</ul>
<pre><code class="language-md">```
  a &lt; b
```</code></pre>
<table><tr><th>Name<th>Type<tr><td>size<td><code>int | None</code></table>
<table><tr><td><pre>def f():
    pass</pre></table></main>"""

MARKDOWN = """Title: Гид

# Set_up

See [the API]({site}/api/a%20b.html?x=1&y=2), 2<sup>8</sup>.

A plot ![Logo]({site}/guide/logo.png)

- One
- Two

````md
```
  a < b
```
````

| Name | Type |
| --- | --- |
| size | `int \\| None` |

```
def f():
    pass
```

---

[Home]({site}/) Menu Broken"""


class Guide(BaseHTTPRequestHandler):
    def do_GET(self):
        body = HTML.encode("cp1251") if self.path == "/guide/" else b""
        self.send_response(200 if body else 302)
        self.send_header("Location", "/guide/")
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
