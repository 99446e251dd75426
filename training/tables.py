"""`training.data`, under the name that release 1.0 gave it."""

from training.data import *  # noqa: F403
