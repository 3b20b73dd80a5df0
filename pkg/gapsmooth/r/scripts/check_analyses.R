# Tables, inequality and models recomputed by survey and laeken.

# An expression that Python sent as nested lists. Its variables are t1, t2, and so on.
as_expression <- function(tree) {
  if (!is.list(tree)) return(tree)
  if (tree[[1]] == "t") return(as.name(paste0("t", tree[[2]])))
  as.call(c(as.name(match.arg(tree[[1]], c("+", "-", "*", "/", "sqrt", "exp"))), lapply(tree[-1], as_expression)))
}

evaluated <- function(statistic, expressions) {
  calls <- lapply(expressions, function(tree) call("(", as_expression(tree)))
  survey::svycontrast(statistic, setNames(calls, paste0("r", seq_along(calls))))
}

check_contrasts <- function(estimate, cov, expressions) {
  need("survey")
  names(estimate) <- paste0("t", seq_along(estimate))
  result <- evaluated(structure(estimate, var = cov, statistic = "estimate", class = "svystat"), expressions)
  list(estimate = coef(result), se = survey::SE(result))
}

check_expressions <- function(design, columns, expressions) {
  on_design(design, function(design) {
    colnames(columns) <- paste0("t", seq_len(ncol(columns)))
    totals <- survey::svytotal(columns, design, return.replicates = inherits(design, "svyrep.design"))
    result <- evaluated(totals, expressions)
    list(estimate = coef(result), cov = unname(as.matrix(vcov(result))))
  })
}

check_association <- function(design, target) {
  keep_rows <- design$keep_rows
  on_design(design, function(design) {
    domain <- in_domain(design, target, keep_rows)
    # Rows outside the domain may stay, with no weight. They must not add a level.
    for (name in c("y", "x")) {
      values <- domain$variables[[name]]
      domain$variables[[name]] <- factor(replace(values, !values %in% target[[name]], target[[name]][1]))
    }
    test <- survey::svychisq(~ y + x, domain)
    unname(c(test$statistic, test$parameter, test$p.value))
  })
}

check_gini <- function(design, y, domains) {
  need("laeken")
  on_design(design, function(design) {
    ginis <- function(weights, data) {
      vapply(domains, function(rows) laeken::gini(y[rows], weights[rows])$value / 100, 0)
    }
    se <- if (inherits(design, "svyrep.design")) survey::SE(survey::withReplicates(design, ginis))
    list(estimate = ginis(full_weights(design)), se = se)
  })
}

check_poverty <- function(y, weights, setters, share, domains) {
  need("laeken")
  line <- laeken::arpt(y[setters], weights[setters], p = share)
  rate <- function(rows) laeken::arpr(y[rows], weights[rows], p = share, threshold = line)$value / 100
  list(line = line, estimate = vapply(domains, rate, 0))
}

glm_family <- function(spec) {
  named <- list(
    Gaussian = gaussian, Binomial = quasibinomial, Poisson = quasipoisson, Gamma = Gamma,
    InverseGaussian = inverse.gaussian
  )[[spec$name]]
  if (!is.null(named)) return(named(make.link(spec$link)))
  family <- quasipoisson(make.link(spec$link))
  family$variance <- if (spec$name == "Tweedie") function(mu) mu^spec$var_power else function(mu) mu + spec$alpha * mu^2
  family
}

check_glm <- function(design, target, x, offset, family) {
  keep_rows <- design$keep_rows
  on_design(design, function(design) {
    size <- nrow(design$variables)
    # Rows outside the domain may stay, with no weight. They copy its first row, to be valid for the family.
    source <- replace(rep(1, size), target$rows, seq_along(target$rows))
    names <- colnames(x) <- paste0("x", seq_len(ncol(x)))
    domain <- in_domain(design, target, keep_rows, data.frame(y = target$y, o = offset, x)[source, ])
    formula <- reformulate(c("0", names, "offset(o)"), "y")
    fit <- NULL
    # glm's variance uses the weights of its last step but one, so each fit starts where the last one ended.
    for (again in 1:3) {
      fit <- do.call(survey::svyglm, list(
        formula, domain, family = glm_family(family), start = coef(fit), epsilon = 1e-15, maxit = 50
      ))
    }
    test <- if (ncol(x) > 1) tryCatch(survey::regTermTest(fit, reformulate(names[-1])), error = function(e) NULL)
    list(estimate = coef(fit), cov = unname(as.matrix(vcov(fit))), df = fit$df.residual, test = c(test$Ftest, test$p))
  })
}
