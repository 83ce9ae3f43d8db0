"""The ways a request can be refused, beside the core's InvalidInputError."""

from fitserve.models.core.errors import FitserveError


class UnauthorizedError(FitserveError):
    """The caller gave no key, or a wrong one."""


class ForbiddenError(FitserveError):
    """The caller may not do this."""


class NotFoundError(FitserveError):
    """What was named does not exist."""


class ConflictError(FitserveError):
    """The request clashes with what exists."""


class TooLargeError(FitserveError):
    """The request passes one of the limits."""


class UnsupportedMediaError(FitserveError):
    """The body is of a kind that this call does not read."""


class UnavailableError(FitserveError):
    """Something that the service needs is out of order."""


class NoSpaceError(UnavailableError):
    """A disk is full."""


class BusyError(FitserveError):
    """The service has as much of this work as it takes at once."""


class StalledError(FitserveError):
    """The caller stopped sending in the middle of a request."""
