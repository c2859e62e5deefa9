"""Calls a build backend in the current folder: `call_backend.py TOOLS OUTPUT BACKEND [BACKEND_PATH…]`.

OUTPUT gets the wheel. If the backend asks for more tools, the first call only lists them in OUTPUT/needs.txt.
"""

import pkgutil
import site
import sys
from pathlib import Path

tools, output, backend_name, *backend_path = sys.argv[1:]
sys.path[:] = [each for each in sys.path[1:] if not each.startswith(("/repository", "/usr/local/"))]
site.addsitedir(tools)
sys.path[:0] = [*(str(Path(each).resolve()) for each in backend_path), tools]
backend = pkgutil.resolve_name(backend_name)

listed = Path(output, "needs.txt")
needs: list[str] = [] if listed.exists() else getattr(backend, "get_requires_for_build_wheel", list)()
if needs:
    listed.write_text("\n".join(needs))
else:
    backend.build_wheel(output)
