"""The refusals that users can act on. Each message names the cause and the remedy."""


class InputError(ValueError):
    """The input cannot be analysed as it stands."""

    exit_status = 3


class NoArteryError(RuntimeError):
    """The scan was read, but no carotid artery was found in it."""

    exit_status = 4
