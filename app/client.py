"""`scarf_client`, under the name that release 1.0 gave it."""

from scarf_client import *  # noqa: F403
