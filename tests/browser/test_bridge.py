from tests.chromium import python


def test_up(app):
    import time

    for _ in range(3):
        t = time.time()
        page = app.console()
        print(time.time() - t)
    assert python(page, "import sys\nsys.platform") == "emscripten"
    assert python(
        page,
        """
from tabloop.hosts import current_host
from tabloop.hosts.http import Http
s=current_host().store
await s.write({'a':b'x','b':b''})
async with s.lock('x'): pass
import micropip, requests
[await s.get(['a','b','c'])==[b'x',b'',None], await s.scan('')=={'a':b'x','b':b''}, (await Http(%r).request('GET','/LICENSE')).status, requests.get(%r+'LICENSE').status_code]
"""
        % (app.app_url, app.app_url),
    ) == [True, True, 200, 200]
