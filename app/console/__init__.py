"""The web console: the queue, a case, and an overview. `routes.py` is the place to start."""
