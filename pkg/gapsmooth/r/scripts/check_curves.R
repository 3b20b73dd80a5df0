# Curves recomputed by mgcv, coxph and lm, on gapsmooth's basis and at its smoothing.

r_family <- function(family) {
  need("mgcv")
  link <- make.link(family$link)
  switch(family$name,
    gaussian = gaussian(link),
    binomial = quasibinomial(link),
    poisson = , cox = quasipoisson(link),
    gamma = Gamma(link),
    inverse_gaussian = inverse.gaussian(link),
    negative_binomial = mgcv::negbin(1 / family$parameter, link),
    tweedie = mgcv::Tweedie(family$parameter, link)
  )
}

check_mean <- function(eta, family) r_family(family)$linkinv(eta)

check_gam <- function(y, weights, x, new, penalty, offset, family, design, rows, clusters) {
  law <- r_family(family)
  # mgcv takes a penalty far below the largest for zero, so each column is put on the scale of its own.
  size <- sqrt(colSums(weights * x^2) + penalty)
  x <- sweep(x, 2, size, "/")
  new <- sweep(new, 2, size, "/")
  ridge <- diag(penalty / size^2, length(penalty))
  centre <- if (family$name == "gaussian" && family$link == "identity") y[1] else 0
  y <- y - centre
  fit <- mgcv::gam(
    y ~ 0 + x, law, weights = weights, offset = offset, H = ridge, scale = 1,
    control = mgcv::gam.control(epsilon = 1e-14, maxit = 1000)
  )
  eta <- drop(x %*% coef(fit)) + offset
  gain <- weights * law$mu.eta(eta) / law$variance(law$linkinv(eta))
  curvature <- gain * law$mu.eta(eta)
  information <- crossprod(x * sqrt(curvature)) + ridge
  inverse <- solve(information, tol = 0)
  # The mean of a yes or no fixes its variance. Otherwise the residuals do.
  scores <- if (family$name == "binomial" && all(y %in% 0:1) && is.null(design)) {
    x * sqrt(weights * curvature)
  } else if (is.null(clusters)) {
    by_row(x * (gain * (y - law$linkinv(eta))), curvature * rowSums((x %*% inverse) * x))
  } else {
    within <- inverse
    within[1, 1] <- within[1, 1] - 1 / information[1, 1]
    by_cluster(x * (gain * (y - law$linkinv(eta))), x, curvature, within, information, clusters)
  }
  parts <- scores %*% (inverse %*% t(new))
  list(estimate = centre + drop(new %*% coef(fit)), variance = variance_of_sums(parts, design, rows))
}

check_coxph <- function(y, weights, x, new, penalty, event, design, rows, clusters) {
  need("survival")
  times <- survival::Surv(y, event)
  # The baseline takes the intercept. ridge() gives all columns one penalty, so each is scaled by its own.
  size <- sqrt(penalty[-1])
  x <- sweep(x[, -1, drop = FALSE], 2, size, "/")
  new <- sweep(new[, -1, drop = FALSE], 2, size, "/")
  ridge <- survival::ridge
  control <- survival::coxph.control(eps = 1e-14, toler.chol = 1e-15, iter.max = 100, timefix = FALSE)
  fit <- survival::coxph(
    times ~ ridge(x, theta = 1, scale = FALSE), weights = weights, robust = FALSE, control = control
  )
  control$iter.max <- 0
  there <- survival::coxph(times ~ x, weights = weights, init = coef(fit), robust = FALSE, control = control)
  curvature <- weights * (event - residuals(there, "martingale"))
  scores <- weights * as.matrix(residuals(there, "score"))
  # Schoenfeld's residuals come in order of time. What they leave of a score is the row less its risk sets' mean.
  own <- 0 * scores
  died <- which(event == 1)[order(y[event == 1])]
  own[died, ] <- weights[died] * as.matrix(residuals(there, "schoenfeld", weighted = FALSE))
  centred <- (own - scores) / ifelse(curvature > 0, curvature, Inf)
  scores <- if (is.null(clusters)) {
    by_row(scores, curvature * rowSums((centred %*% fit$var) * centred))
  } else {
    by_cluster(scores, centred, curvature, fit$var, solve(fit$var, tol = 0), clusters)
  }
  parts <- scores %*% (fit$var %*% t(new))
  list(estimate = drop(new %*% coef(fit)), variance = variance_of_sums(parts, design, rows))
}

by_row <- function(scores, leverage) scores / sqrt(pmax(1 - leverage, 1e-6))

# Scores corrected for each cluster's leverage. `within` is the inverse information, less the intercept's part.
by_cluster <- function(scores, x, curvature, within, information, clusters) {
  for (own in split(seq_along(clusters), clusters)) {
    block <- sqrt((1 - 1e-6) * curvature[own]) * x[own, , drop = FALSE] %*% within
    total <- colSums(scores[own, , drop = FALSE])
    pulls <- solve(diag(length(own)) - block %*% information %*% t(block), block %*% total)
    scores[own, ] <- scores[own, , drop = FALSE] + drop(pulls) * block %*% information
  }
  scores
}

# `parts` holds each fitted row's part in the error of each point of the curve.
variance_of_sums <- function(parts, design, rows) {
  if (is.null(design)) return(colSums(parts^2))
  on_design(design, function(design) {
    scores <- matrix(0, nrow(design$variables), ncol(parts))
    scores[rows, ] <- parts / full_weights(design)[rows]
    survey::SE(survey::svytotal(scores, design))^2
  })
}

check_lm <- function(y, weights, x, new, factors) {
  table <- as.data.frame(rbind(x, new))
  table[factors] <- lapply(table[factors], factor)
  table <- Filter(function(column) length(unique(column)) > 1, table)
  design <- if (length(table)) model.matrix(~., table) else matrix(1, length(y) + nrow(new))
  fit <- lm.wfit(design[seq_along(y), , drop = FALSE], y, weights)
  # With collinear columns the two choose different solutions.
  if (fit$rank == ncol(design)) list(estimate = drop(design[-seq_along(y), , drop = FALSE] %*% coef(fit)))
}
