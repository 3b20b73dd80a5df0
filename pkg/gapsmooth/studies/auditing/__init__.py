"""The audit: coverage on problems drawn at random, each with a known truth."""
