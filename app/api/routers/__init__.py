"""One router for each group of routes. A function's signature gives its role and its body."""
