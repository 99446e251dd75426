"""A points table, made by fitting smooth shapes over fine bins and merging the bins."""
