# How a call ends: with a value, or with a condition that Python turns into one message.

halt <- function(status, ...) {
  stop(structure(list(message = status, detail = c(...)), class = c("halt", "condition")))
}

refuse <- function(...) halt("refused", paste0(...))

used <- new.env()

need <- function(package) {
  if (!nzchar(system.file(package = package))) halt("missing", package)
  failure <- tryCatch(loadNamespace(package), error = conditionMessage)
  if (is.character(failure)) halt("broken", package, failure)
  used$packages <- union(used$packages, package)
}

need_all <- function(packages) for (package in packages) need(package)

guarded <- function(f, arguments) {
  # Called with names, not values, so that the calls which R objects remember stay short.
  symbols <- sapply(names(arguments), as.name, simplify = FALSE)
  tryCatch(
    list("done", suppressMessages(suppressWarnings(do.call(f, symbols, envir = list2env(arguments))))),
    halt = function(stopped) list(stopped$message, stopped$detail),
    error = function(error) list("failed", conditionMessage(error))
  )
}

take_versions <- function() {
  on.exit(used$packages <- NULL)
  c(list(R = format(getRversion())), lapply(setNames(nm = used$packages), getNamespaceVersion))
}

describe_object <- function(x) {
  if (is.data.frame(x)) return(list(frame = describe_frame(x)))
  if (inherits(x, "mids")) return(list(imputations = describe_mids(x)))
  is_design <- inherits(x, c("survey.design2", "svyrep.design", "pps")) && !inherits(x, "DBIsvydesign")
  if (is_design) return(list(design = describe_design(x)))
  refuse(
    "Cannot carry over an R object of class ", toString(class(x)), ". Give a data.frame, a mids, or a design made by ",
    "svydesign() or svrepdesign() on a data.frame."
  )
}
