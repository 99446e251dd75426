"""The checker of margin losses, for your own loss or link."""

from training.families.linear.checker import *  # noqa: F403
