"""One exception type for each canonical status code."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray


class Error(Exception):
    """The base of them all. `code` is the status, numbered as in gRPC and Abseil."""

    code: ClassVar[int]
    # Where the server refused part of an `observe_many`: whether each row was learned.
    learned: NDArray[np.bool_] | None = None
    # Likewise for `retract_many`: whether each row was taken back.
    retracted: NDArray[np.bool_] | None = None


class CancelledError(Error):
    """The server gave the request up."""

    code = 1


class UnknownError(Error):
    """A failure of no other kind."""

    code = 2


class InvalidArgumentError(Error, ValueError):
    """The request is wrong in itself, and changed nothing."""

    code = 3


class DeadlineExceededError(Error):
    """The server did not answer in time. A change may or may not have been applied."""

    code = 4


class NotFoundError(Error):
    """There is no such model, task or item."""

    code = 5


class AlreadyExistsError(Error):
    """The name is taken."""

    code = 6


class PermissionDeniedError(Error):
    """The caller may not do this."""

    code = 7


class ResourceExhaustedError(Error):
    """A limit of the server was reached, or its disk is full."""

    code = 8


class FailedPreconditionError(Error):
    """The model is not in a state that allows the request."""

    code = 9


class AbortedError(Error):
    """The request lost to another."""

    code = 10


class OutOfRangeError(Error):
    """A value is past what the model covers."""

    code = 11


class UnimplementedError(Error):
    """The server does not support this."""

    code = 12


class InternalError(Error):
    """A fault in the server, or a reply that breaks the protocol."""

    code = 13


class UnavailableError(Error):
    """The server cannot be reached. A change may or may not have been applied."""

    code = 14


class DataLossError(Error):
    """Stored state is damaged."""

    code = 15


class UnauthenticatedError(Error):
    """The token is missing or wrong."""

    code = 16


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def error_for(code: int, message: str) -> Error:
    return _BY_CODE.get(code, UnknownError)(message)
