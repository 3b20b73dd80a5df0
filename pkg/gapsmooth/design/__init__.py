"""How a sample was drawn, and the variance of a total."""
