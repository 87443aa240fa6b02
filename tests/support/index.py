"""A package index on loopback, with small wheels made for the test. It may ask for a password."""

import base64
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, version, source, requires=()):
    about = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    texts = {
        f"{name}.py": source,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in texts.items():
            archive.writestr(path, text)
    return {f"{name}-{version}-py3-none-any.whl": content.getvalue()}


class Index(ThreadingHTTPServer):
    """`served` lists the wheels that were fetched."""

    def __init__(self, wheels):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.wheels, self.password, self.is_down, self.served = wheels, None, False, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def url(self):
        login = f"me:{self.password}@" if self.password else ""
        return f"http://{login}127.0.0.1:{self.server_port}/simple"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, self.path.strip("/").rpartition("/")[2]
        login = base64.b64encode(f"me:{index.password}".encode()).decode()
        if index.is_down or (index.password and self.headers["Authorization"] != f"Basic {login}"):
            self.send_error(403)
            return
        links = (f'<a href="/{each}">{each}</a>' for each in index.wheels if each.startswith(f"{name}-"))
        index.served += [name] * (name in index.wheels)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(index.wheels.get(name) or "".join(links).encode())

    def log_message(self, *_):
        pass
