"""What a decision is. Arrays in, arrays out: no files, web or scikit-learn."""
