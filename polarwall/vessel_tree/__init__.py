"""Deep vessel tracking (Wu et al. 2016): trees of vessels from a photograph or a volume. See `running.trace`."""

from enum import StrEnum


class Vessels(StrEnum):
    """How they stand out from what is around them."""

    AUTO = "auto"  # Dark in a photograph. In a volume, whichever the network sees more clearly.
    BRIGHT = "bright"
    DARK = "dark"
