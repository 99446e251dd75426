"""The margin losses of the robust linear family, and the checker of their calibration."""
