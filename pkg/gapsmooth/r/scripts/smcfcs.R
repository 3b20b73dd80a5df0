# A parametric curve on the link scale: smcfcs, the true model on each completed table, and Rubin's rules by point.

smcfcs_curve <- function(columns, grid, family, squared, m, sweeps, seed) {
  need_all(c("smcfcs", "survival", "mice"))
  data <- as.data.frame(columns)
  terms <- c("x", "z", if (squared) "square")
  if (squared) data$square <- data$x^2
  method <- c(x = "norm", square = "x^2")[names(data)]
  method[is.na(method)] <- ""
  model <- paste(if (family == "cox") "Surv(y, event)" else "y", "~", paste(terms, collapse = " + "))
  # smcfcs looks for Surv on the search path.
  library(survival)
  set.seed(seed)
  type <- c(binomial = "logistic", poisson = "poisson", cox = "coxph")[[family]]
  utils::capture.output(imputed <- smcfcs::smcfcs(data, type, model, unname(method), m = m, numit = sweeps))
  rows <- as.matrix(as.data.frame(grid)[terms])
  if (family != "cox") rows <- cbind(1, rows)
  fits <- lapply(imputed$impDatasets, function(completed) {
    if (family == "cox") survival::coxph(as.formula(model), completed) else glm(model, family, completed)
  })
  estimates <- vapply(fits, function(fit) drop(rows %*% coef(fit)), numeric(nrow(rows)))
  variances <- vapply(fits, function(fit) rowSums((rows %*% vcov(fit)) * rows), numeric(nrow(rows)))
  pooled <- lapply(seq_len(nrow(rows)), function(i) {
    mice::pool.scalar(estimates[i, ], variances[i, ], n = nrow(data), k = ncol(rows))
  })
  list(
    estimate = vapply(pooled, `[[`, 0, "qbar"),
    half = vapply(pooled, function(point) qt(0.975, point$df) * sqrt(point$t), 0)
  )
}
