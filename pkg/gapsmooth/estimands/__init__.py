"""What is estimated from weighted rows, and the `Estimate` that holds it."""
