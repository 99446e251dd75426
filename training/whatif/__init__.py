"""`scarf whatif`: what other cut-offs, costs and limits would do, with no version written."""
