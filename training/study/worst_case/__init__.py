"""The regime in which every applicant misstates their figures as harmfully as they can."""
