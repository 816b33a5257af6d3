"""Errors whose messages are written for users. They never quote a patient's data."""


class AngionodeError(Exception):
    """Something that a user can put right; shown without a traceback."""


class InputError(AngionodeError):
    """A file cannot be read."""


class NotAngiographyError(InputError):
    """A sound DICOM object that is no X-ray angiography run.

    `kind` says what it is instead, such as "CT Image Storage". It comes from a fixed set, so it can label a metric.
    """

    def __init__(self, kind: str = "unknown class") -> None:
        super().__init__(kind)
        self.kind = kind

    def __str__(self) -> str:
        return f"not an X-ray angiography run: {self.kind}"


class AnalysisError(AngionodeError):
    """The analysis process could not do what it was asked: it crashed, took too long, or a plugin raised."""


class SetupError(AngionodeError):
    """The settings, the plugins or the data folder do not allow a start."""


class CorrectionError(AngionodeError):
    """A reader's correction cannot be applied."""
