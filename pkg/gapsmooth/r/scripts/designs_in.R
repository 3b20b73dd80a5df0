# The parts of one of survey's designs, as plain values.

describe_design <- function(x) {
  need("survey")
  if (!is.data.frame(x$variables)) refuse("This design holds no data.frame. Declare it with data =.")
  common <- list(frame = describe_frame(x$variables), weights = full_weights(x))
  if (inherits(x, "svyrep.design")) {
    return(c(common, list(base = common$weights, names = character(), replicates = describe_replicates(x))))
  }
  steps <- lapply(x$postStrata, describe_calibration)
  c(
    common,
    list(
      base = if (length(steps)) uncalibrated_weights(x, common$weights) else common$weights,
      names = c(names(x$cluster), names(x$strata), names(x$allprob), colnames(x$fpc$popsize)),
      lonely = lonely_rule(),
      calibrations = steps
    ),
    if (inherits(x, "pps")) describe_pps(x) else list(stages = describe_stages(x))
  )
}

# trimWeights() leaves the declared probabilities as they were, so the first calibration is asked.
uncalibrated_weights <- function(x, final) {
  declared <- 1 / Reduce(`*`, as.data.frame(x$allprob))
  step <- x$postStrata[[1]]
  if (inherits(step, "greg_calibration")) {
    # survey keeps the model matrix times the weights' root, and the new weights over that root.
    scaled <- qr.X(step$qr)
    has_intercept <- "(Intercept)" %in% colnames(scaled)
    if (!has_intercept && length(x$postStrata) > 1) return(declared)
    found <- as.vector(if (has_intercept) scaled[, "(Intercept)"] else final / step$w)^2
  } else if (inherits(step, "raking")) {
    # Only the last round of raking is kept. It stands in if the declared weights do not lead to it.
    found <- attr(step[[1]], "oldweights")
    used <- found > 0 & declared > 0
    margins <- lapply(step, function(cell) outer(cell[used], unique(cell[used]), "=="))
    if (max(abs(lm.fit(do.call(cbind, margins) + 0, log(found / declared)[used])$residuals)) < 1e-8) return(declared)
  } else {
    found <- attr(step, "oldweights")
  }
  if (anyNA(found) || isTRUE(all.equal(found, declared, 1e-10, check.attributes = FALSE))) declared else unname(found)
}

lonely_rule <- function() {
  rule <- getOption("survey.lonely.psu")
  if (rule %in% c("adjust", "average") && isTRUE(getOption("survey.adjust.domain.lonely"))) {
    refuse("options(survey.adjust.domain.lonely = TRUE) has no counterpart in gapsmooth. Set it to FALSE.")
  }
  rule
}

codes <- function(x) match(x, unique(x))

describe_stages <- function(x) {
  if (isTRUE(x$fpc$pps) || !isFALSE(x$pps)) {
    refuse("Brewer's approximation (pps = 'brewer') cannot be carried over. Use pps = ppsmat(), or as.svrepdesign().")
  }
  sizes <- x$fpc$popsize
  # Later stages add variance only under a correction.
  count <- if (is.null(sizes) || isTRUE(getOption("survey.ultimate.cluster"))) 1 else ncol(x$cluster)
  stages <- list(strata = list(), clusters = list(), fpc = list())
  parent <- rep(1, nrow(x$cluster))
  for (k in seq_len(count)) {
    stratum <- codes(paste(parent, codes(x$strata[[k]])))
    unit <- codes(paste(stratum, codes(x$cluster[[k]])))
    sampled <- tabulate(stratum[!duplicated(unit)])[stratum]
    if (any(sampled != x$fpc$sampsize[, k])) {
      refuse("This design is a subset() that has lost sampling units. Carry over the whole design, and use where=.")
    }
    stages$strata[k] <- list(if (max(stratum) > max(parent)) stratum)
    stages$clusters[k] <- list(if (anyDuplicated(unit) || k < count) unit)
    size <- if (!is.null(sizes)) as.vector(sizes[, k])
    stages$fpc[k] <- list(if (any(is.infinite(size))) sampled / size else size)
    parent <- unit
  }
  lapply(stages, function(columns) if (all(vapply(columns, is.null, NA))) list() else columns)
}

describe_pps <- function(x) {
  if (length(x$dcheck) != 1 || anyDuplicated(x$dcheck[[1]]$id)) {
    refuse("A pps design with clusters cannot be carried over. Use joint probabilities of rows, or as.svrepdesign().")
  }
  if (any(is.infinite(x$prob))) refuse("This design is a subset(). Carry over the whole design, and use where=.")
  # survey keeps 1 - p_i p_j / p_ij.
  delta <- x$dcheck[[1]]$dcheck
  first <- 1 - Matrix::diag(delta)
  poisson <- Matrix::isDiagonal(delta) && x$variance == "HT" &&
    isTRUE(all.equal(first, Reduce(`*`, as.data.frame(x$allprob)), 1e-12, check.attributes = FALSE))
  list(
    stages = list(strata = if (x$has.strata) list(codes(x$strata[[1]])) else list()),
    pps = list(form = x$variance, joint = if (!poisson) outer(first, first) / (1 - as.matrix(delta)))
  )
}

describe_replicates <- function(x) {
  weights <- as.matrix(weights(x, "analysis"))
  list(
    weights = weights, columns = colnames(weights), type = x$type, scale = x$scale, rscales = x$rscales,
    rho = x[["rho"]], mse = isTRUE(x$mse), df = survey::degf(x)
  )
}

describe_calibration <- function(step) {
  if (inherits(step, "greg_calibration")) {
    if (step$stage != 0) refuse("Calibration within clusters (stage = ", step$stage, ") cannot be carried over.")
    if (!inherits(step$qr, "qr")) refuse("calibrate(sparse = TRUE) cannot be carried over. Use sparse = FALSE.")
    return(list(kind = "calibrate", scaled = qr.X(step$qr), factors = as.vector(step$w)))
  }
  raked <- inherits(step, "raking")
  margins <- if (raked) unname(unclass(step)) else list(step)
  list(
    kind = if (raked) "rake" else "postStratify",
    cells = lapply(margins, function(cell) codes(as.vector(cell))),
    after = attr(margins[[length(margins)]], "weights")
  )
}
