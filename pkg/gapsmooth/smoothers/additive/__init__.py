"""The additive smoother, a face on `gapsmooth.models`."""
