"""The errors that users see: one line that names the cause."""


class ParacapError(Exception):
    """An input, a file or a model that cannot be used."""


class ModelError(ParacapError):
    """A pretrained model that cannot be had, which would fail every photo alike."""


class SettingError(ParacapError, ValueError):
    """A wrong call: a setting outside its range, or settings that do not go together."""


class ParacapWarning(UserWarning):
    """A result that may not be what was meant, such as that of a setting without effect."""


def first_line(error: BaseException) -> str:
    """Shorten a library's error for use inside one of ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
