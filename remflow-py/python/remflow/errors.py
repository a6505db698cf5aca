"""The exceptions and warnings that remflow raises."""

__all__ = [
    "BackendUnavailable",
    "InputError",
    "InputTypeError",
    "MissingFileError",
    "MissingPackageError",
    "NotFittedError",
    "RemflowError",
    "RemflowWarning",
    "UnsupportedError",
]


class RemflowError(Exception):
    """Base class of every error that remflow raises on purpose."""


class InputError(RemflowError, ValueError):
    """Data, a formula or an option has a value that cannot be used."""


class InputTypeError(RemflowError, TypeError):
    """An argument is of the wrong type."""


class MissingFileError(InputError, FileNotFoundError):
    """An input file does not exist."""


class UnsupportedError(RemflowError, NotImplementedError):
    """The request is valid, but this version cannot carry it out."""


class BackendUnavailable(RemflowError, RuntimeError):
    """The backend that was asked for cannot run here."""


class MissingPackageError(RemflowError, ImportError):
    """An optional package is not installed."""


class NotFittedError(RemflowError, RuntimeError):
    """A model is used before its `fit`."""


class RemflowWarning(UserWarning):
    """There is a result, and something about it needs the user's attention."""
