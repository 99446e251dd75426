"""Makes a child version from outcomes, for `POST /recalibrate` and `scarf recalibrate`."""
