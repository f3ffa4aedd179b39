"""An authority, and certificates from it, made with the openssl command."""

import subprocess
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
LOCAL = "DNS:localhost,IP:127.0.0.1"


class Authority:
    """`file` is the root. It signs through an intermediate, so a server must send its chain."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.file = folder / "root.pem"
        root = ["-subj", "/CN=root", "-addext", "keyUsage=critical,keyCertSign"]
        self.openssl("req", "-x509", *NEW_KEY, *root, "-keyout", "root.key", "-out", "root.pem")
        self._sign("middle", "root", 2, "basicConstraints=critical,CA:true", "keyUsage=keyCertSign")

    def openssl(self, *arguments):
        command = ["openssl", *map(str, arguments)]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def issue(self, name, hosts=LOCAL, days=2):
        """The flags that give a server the new pair."""
        self._sign(name, "middle", days, f"subjectAltName={hosts}")
        chain = self.folder / f"{name}.pem"
        chain.write_text(chain.read_text() + (self.folder / "middle.pem").read_text())
        return ["--tls-cert", chain, "--tls-key", self.folder / f"{name}.key"]

    def _sign(self, name, signer, days, *extensions):
        (self.folder / "extensions").write_text("\n".join(extensions))
        own = ["-subj", f"/CN={name}", "-keyout", f"{name}.key"]
        self.openssl("req", *NEW_KEY, *own, "-out", "request")
        by = ["-CA", f"{signer}.pem", "-CAkey", f"{signer}.key", "-extfile", "extensions"]
        self.openssl("x509", "-req", "-in", "request", *by, "-days", days, "-out", f"{name}.pem")
