# Pooling recomputed by mice and mitools.

check_pooling <- function(estimates, variances, df, level, logit) {
  need("mice")
  figures <- vapply(seq_along(df), function(k) {
    pooled <- mice::pool.scalar(estimates[, k], variances[, k], n = df[k] + 1, k = 1)
    q <- pooled$qbar
    margin <- c(-1, 1) * qt((1 + level) / 2, pooled$df) * sqrt(pooled$t)
    limits <- if (logit) plogis(qlogis(q) + margin / (q * (1 - q))) else q + margin
    c(q, sqrt(pooled$t), pooled$df, pooled$fmi, limits)
  }, numeric(6))
  setNames(asplit(figures, 1), c("estimate", "se", "df", "fmi", "lower", "upper"))
}

check_joint_pooling <- function(estimates, within) {
  need("mitools")
  unname(vcov(mitools::MIcombine(lapply(asplit(estimates, 1), as.vector), within)))
}
