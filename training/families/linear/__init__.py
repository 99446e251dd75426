"""The robust linear family: its losses, their calibration checker, and its fitting."""
