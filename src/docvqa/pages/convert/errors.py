"""Why a file was not converted. The converter adds the file's name and raises `PageError`."""


class LimitExceeded(Exception):
    """A file is past a limit. The message names the limit and the fix."""


class NotConverted(Exception):
    """LibreOffice could not open or export the file."""
