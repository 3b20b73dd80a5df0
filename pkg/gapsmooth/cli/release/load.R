# The imputations of this release under their sample design. From R, with survey and mitools installed:
#
#   source("FOLDER/load.R", chdir = TRUE)
#   MIcombine(with(designs, svymean(~y, na.rm = TRUE)))
#
# That gives the tables' pooled_estimate and pooled_se. A gap that is left marks a row that was not asked.

library(survey)
library(mitools)

text_columns <- {{ texts | r }}
long <- read.csv(
  "imputations.csv", na.strings = "", check.names = FALSE, encoding = "UTF-8",
  colClasses = {{ 'setNames(rep("character", length(text_columns)), text_columns)' if texts else "NA" }}
)
{% for name, own in levels.items() %}
long[[{{ name | r }}]] <- factor(long[[{{ name | r }}]], {{ own | r }})
{% endfor %}
imputations <- unname(split(long, long$.imp)[-1])

sample <- read.csv("design.csv")
part <- function(name) if (any(startsWith(names(sample), name))) sample[startsWith(names(sample), name)]
{% if design.replicates %}
design <- svrepdesign(
  data = sample[".id"], weights = sample$weight, repweights = as.matrix(part("replicate")), type = "other",
  scale = {{ design.replicates.scale | r }}, mse = {{ design.replicates.mse | r }},
  rscales = {{ design.replicates.rscales | r }}
)
design$degf <- {{ design.df | r }}
{% elif "pps" in parts and parts.pps.joint is none %}
design <- svydesign(~1, probs = 1 / sample$weight, pps = poisson_sampling(1 / sample$weight), data = sample[".id"])
{% elif "pps" in parts %}
# The release does not hold the matrix of joint inclusion probabilities. Read it into `joint` first.
design <- svydesign(
  ~1, probs = 1 / sample$weight, pps = ppsmat(joint, tolerance = 0), variance = {{ parts.pps.form | r }}, data = sample[".id"]
)
{% else %}
options(survey.lonely.psu = {{ parts.lonely | r }})
design <- svydesign(
  part("clusters"), strata = part("strata"), fpc = part("fpc"), weights = sample$weight, nest = TRUE, data = sample[".id"]
)
{% endif %}
{% for step in parts.calibrations %}
{% if "cells" in step %}
counts <- {{ step.totals | r }}
design <- postStratify(
  design, data.frame(cell = sample$calibration{{ loop.index }}_1), data.frame(cell = seq_along(counts), Freq = counts)
)
{% else %}
design$variables$x <- as.matrix(part("calibration{{ loop.index }}_"))
design <- calibrate(
  design, ~ 0 + x, {{ step.totals | r }},
  calfun = {{ step.method | r }}, bounds = {{ step.bounds | r }}, epsilon = 1e-10
)
design$postStrata[[{{ loop.index }}]]$w[sample$weight == 0] <- 1  # survey would divide by zero.
{% endif %}
{% endfor %}

with_table <- function(table) {
  design$variables <- table
  design
}
designs <- structure(list(designs = lapply(imputations, with_table), call = design$call), class = "svyimputationList")
