"""The default imputer: candidates from a trend and donors, weighed by models of the outcomes."""
