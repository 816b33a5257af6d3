"""Errors whose messages are written for users. They never quote a patient's data."""


class AngionodeError(Exception):
    """Something that a user can put right; shown without a traceback."""


class InputError(AngionodeError):
    """A file cannot be read."""


class NotAngiographyError(InputError):
    """A sound DICOM object of another class than XA."""


class SetupError(AngionodeError):
    """The settings, the plugins or the data folder do not allow a start."""
