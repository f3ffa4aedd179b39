"""A client's end of TLS, over a non-blocking socket."""

import functools
import socket
import ssl
import time

from priorstream._errors import FailedPreconditionError, InvalidArgumentError
from priorstream._waiting import Waiting

SCHEME = "tls://"
# OpenSSL's verdicts on a certificate that is not yet valid, has expired, or is for another name or
# address. No other authority would help.
_NOT_THE_AUTHORITY = {9, 10, 62, 64}


class Tls:
    """Trusts the authorities in `ca_file` or, without one, the system's."""

    def __init__(self, ca_file: str | None) -> None:
        self._ca_file = ca_file

    @functools.cached_property
    def _context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self._ca_file)
        except OSError as cause:
            raise InvalidArgumentError(
                f"cannot read a PEM certificate from tls_ca = {self._ca_file!r}: {cause}"
            ) from cause
        context.minimum_version = max(context.minimum_version, ssl.TLSVersion.TLSv1_2)
        return context

    def wrap(self, peer: socket.socket, host: str) -> ssl.SSLSocket:
        """Takes the place of `peer`. Its server must show a certificate for `host`."""
        return self._context.wrap_socket(peer, server_hostname=host, do_handshake_on_connect=False)


async def shake_hands(peer: ssl.SSLSocket, address: str, waiting: Waiting, seconds: float) -> None:
    """Raises OSError only where another attempt might succeed."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return peer.do_handshake()
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wish:
            write = isinstance(wish, ssl.SSLWantWriteError)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError):
            raise
        except ssl.SSLError as cause:
            raise FailedPreconditionError(
                f"cannot connect to {address}: {_explain(cause)}"
            ) from cause
        if not await waiting.ready(peer, write, max(deadline - time.monotonic(), 0)):
            raise TimeoutError("the TLS handshake timed out")


def _explain(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        refusal = f"the server's certificate is refused: {error.verify_message}"
        if error.verify_code in _NOT_THE_AUTHORITY:
            return refusal
        return f"{refusal}; give its authority's certificate as tls_ca"
    if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "the server does not speak TLS; start it with --tls-cert, or connect without TLS"
    return f"the TLS handshake failed: {error}"
