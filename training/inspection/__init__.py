"""`scarf inspect`: what training would take each column for, before anything is trained."""
