# Estimates recomputed by survey.

# Runs `work` on the design, under its rule for lone PSUs and survey's defaults for all else.
on_design <- function(parts, work) {
  need("survey")
  before <- options(
    survey.lonely.psu = parts$lonely, survey.adjust.domain.lonely = FALSE, survey.ultimate.cluster = FALSE
  )
  on.exit(options(before))
  design <- build_design(parts)
  design$postStrata <- rev(design$postStrata)
  work(design)
}

check_design <- function(parts) on_design(parts, design_settings)

on_all_rows <- function(values, rows, size) replace(numeric(size), rows, values)

# The design, narrowed to one target's domain, with these variables or else its own as y and x.
in_domain <- function(design, target, keep_rows, variables = NULL) {
  size <- nrow(design$variables)
  inside <- seq_len(size) %in% target$rows
  design$variables <- if (!is.null(variables)) variables else data.frame(
    y = on_all_rows(target$y, target$rows, size),
    x = on_all_rows(if (is.null(target$x)) 1 else target$x, target$rows, size)
  )
  if (all(inside)) return(design)
  if (!keep_rows) return(design[inside, ])
  design$prob[!inside] <- Inf
  design
}

one_estimate <- function(domain, statistic, target, level, logit) {
  df <- if (is.na(target$df)) Inf else target$df
  unrounded <- deff <- NA
  if (statistic == "svyquantile") {
    unrounded <- coef(survey::svyquantile(~y, domain, target$q, ci = FALSE))
    result <- survey::svyquantile(~y, domain, max(target$q - 1e-12, 0), alpha = 1 - level, df = df)
    limits <- confint(result)
  } else {
    result <- switch(statistic,
      svytotal = survey::svytotal(~y, domain, deff = target$deff),
      svymean = survey::svymean(~y, domain, deff = target$deff),
      svyratio = survey::svyratio(~y, ~x, domain)
    )
    if (statistic != "svyratio") deff <- survey::deff(result)
    limits <- if (logit) {
      confint(survey::svyciprop(~y, domain, method = "xlogit", level = level, df = df))
    } else {
      confint(result, level = level, df = df)
    }
  }
  c(coef(result), unlist(survey::SE(result)), limits, survey::degf(domain), unrounded, deff)
}

check_estimates <- function(design, statistic, targets, level, logit = FALSE, joint = NULL) {
  keep_rows <- design$keep_rows
  on_design(design, function(design) {
    figures <- vapply(targets, function(target) {
      domain <- in_domain(design, target, keep_rows)
      # Without degrees of freedom gapsmooth gives no interval, and survey may stop.
      if (!is.na(target$df)) return(one_estimate(domain, statistic, target, level, logit))
      tryCatch(one_estimate(domain, statistic, target, level, FALSE), error = function(e) rep(NA_real_, 7))
    }, numeric(7))
    names <- c("estimate", "se", "lower", "upper", "df", "unrounded", "deff")
    cov <- if (length(joint) > 1) joint_covariance(design, statistic, targets[joint])
    c(setNames(asplit(unname(figures), 1), names), list(cov = cov))
  })
}

joint_covariance <- function(design, statistic, targets) {
  size <- nrow(design$variables)
  columns <- function(values) vapply(targets, function(t) on_all_rows(values(t), t$rows, size), numeric(size))
  bottom <- if (statistic != "svytotal") columns(function(t) if (is.null(t$x)) 1 else t$x)
  unname(as.matrix(vcov(totals_or_ratios(design, columns(function(t) t$y), bottom))))
}

# The totals of the columns of `top`, or their ratios to those of `bottom`. If `centres` are given, the totals
# are first moved to them.
totals_or_ratios <- function(design, top, bottom, centres = NULL) {
  values <- cbind(top, bottom)
  colnames(values) <- paste0("t", seq_len(ncol(values)))
  totals <- survey::svytotal(values, design, return.replicates = inherits(design, "svyrep.design") && !is.null(bottom))
  if (is.null(bottom)) return(totals)
  shifts <- if (is.null(centres)) numeric(ncol(values)) else centres - as.vector(coef(totals))
  term <- function(k) bquote(.(as.name(colnames(values)[k])) + .(shifts[k]))
  ratios <- lapply(seq_len(ncol(top)), function(k) call("/", term(k), term(k + ncol(top))))
  survey::svycontrast(totals, setNames(ratios, paste0("r", seq_along(ratios))))
}

check_scores <- function(design, targets) {
  on_design(design, function(design) {
    figures <- vapply(targets, function(target) {
      centres <- c(target$top$estimate, target$bottom$estimate)
      run <- function(kind, ...) totals_or_ratios(design, target$top[[kind]], target$bottom[[kind]], ...)
      c(coef(run("completed")), survey::SE(run("completed", centres)), survey::SE(run("linearised", centres)))
    }, numeric(3))
    setNames(asplit(unname(figures), 1), c("completed", "naive_se", "se"))
  })
}
