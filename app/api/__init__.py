"""The HTTP face of the product. `application.py` joins its parts."""
