"""Immutable model versions on disk, and which one is champion."""
