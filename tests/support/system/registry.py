"""A private registry for every toolchain, at a name that only a proxy can reach. It is that proxy too."""

import base64
import hashlib
import io
import json
import ssl
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import trustme

HOST = "registry.invalid"
URL = f"https://{HOST}"
USER = "ann"
PASSWORD = "made-up-registry-password"
DEBIANS_MAVEN = Path("/usr/share/maven-repo")
_LOGINS = (PASSWORD, f"Bearer {PASSWORD}", "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode())


class Registry(ThreadingHTTPServer):
    """Serves `files`, and Debian's Maven repository, to whoever logs in. What is under /public/ needs no login."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {}
        self.served = []
        self.proxy = f"http://127.0.0.1:{self.server_port}"
        authority = trustme.CA()
        self.certificate = folder / "authority.pem"
        authority.cert_pem.write_to_path(self.certificate)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(HOST).configure_cert(self.tls)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def content(self, path):
        file = DEBIANS_MAVEN / path.removeprefix("/maven/")
        if path.startswith("/maven/") and file.is_file():
            return file.read_bytes()
        return self.files.get(path)

    def add_wheel(self, name, files):
        info = f"{name}-1.dist-info"
        files = files | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
        wheel = f"{name}-1-py3-none-any.whl"
        content = self.files[f"/pypi/{wheel}"] = zipped(files)
        link = f'<!DOCTYPE html><a href="{URL}/pypi/{wheel}#sha256={hashlib.sha256(content).hexdigest()}">{wheel}</a>'
        self.files[f"/pypi/simple/{name}/"] = link.encode()

    def add_npm_package(self, files):
        manifest = json.loads(files["package.json"])
        name = manifest["name"]
        version = manifest["version"]
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        content = self.files[path] = tarred("package", files)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        manifest["dist"] = {"tarball": URL + path, "integrity": integrity, "shasum": hashlib.sha1(content).hexdigest()}
        versions = {"dist-tags": {"latest": version}, "versions": {version: manifest}}
        self.files[f"/npm/{name}"] = json.dumps({"name": name, **versions, "time": {version: "2020-01-01"}}).encode()
        self.files[f"/npm/{name}/{version}"] = json.dumps(manifest).encode()

    def add_crate(self, name, files):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        content = tarred(f"{name}-1.0.0", files | {"Cargo.toml": manifest})
        entry = {
            "name": name,
            "vers": "1.0.0",
            "deps": [],
            "features": {},
            "cksum": hashlib.sha256(content).hexdigest(),
        }
        self.files[f"/crates/{name}/1.0.0/download"] = content
        self.files[f"/cargo/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode()
        self.files["/cargo/config.json"] = json.dumps({"dl": f"{URL}/crates", "auth-required": True}).encode()

    def add_go_module(self, path, files):
        files = files | {"go.mod": f"module {path}\n"}
        self.files[f"/go/{path}/@v/v1.0.0.info"] = b'{"Version": "v1.0.0"}'
        self.files[f"/go/{path}/@v/v1.0.0.mod"] = files["go.mod"].encode()
        self.files[f"/go/{path}/@v/v1.0.0.zip"] = zipped({f"{path}@v1.0.0/{name}": files[name] for name in files})


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(folder, files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(data)
            entry.mode = 0o755
            entry.mtime = 10**9
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # so that an answer goes in one piece

    def do_CONNECT(self):
        self.send_response(200 if self.path == f"{HOST}:443" else 502)
        self.end_headers()
        self.wfile.flush()
        self.close_connection = True
        if self.path == f"{HOST}:443":
            with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
                _Handler(inner, self.client_address, self.server)

    def do_GET(self):
        path = urlsplit(self.path).path
        content = self.server.content(path)
        if not path.startswith("/public/") and self.headers["Authorization"] not in _LOGINS:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="private"')
            content = None
        else:
            self.send_response(404 if content is None else 200)
        if content and self.command == "GET":
            self.server.served.append(path)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header("Cache-Control", "max-age=3600" if content else "no-store")
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
