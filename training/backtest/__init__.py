"""`scarf backtest`: what the certificate would have been worth in past periods."""
