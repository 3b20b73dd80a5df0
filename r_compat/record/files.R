# Small files as R and haven write them, for tests/data.
library(haven)

folder <- "r_compat/recorded/files"
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
to <- function(name) file.path(folder, name)

plain <- data.frame(
  id = c("007", "008", "009", "010"),
  count = c(4L, NA, 0L, 2147483647L),
  income = c(0, 1234.5, NA, 99999),
  agreed = c(TRUE, NA, FALSE, TRUE),
  town = c("Orl\u00e9ans", NA, "NA", "Lyon"),
  region = factor(c("south", "north", NA, "south"), levels = c("south", "north")),
  health = factor(c("poor", "good", "fair", NA), levels = c("poor", "fair", "good"), ordered = TRUE),
  day = as.Date(c("2024-01-31", NA, "1959-12-31", "2000-02-29")),
  moment = as.POSIXct(c("2024-01-31 12:30:00", NA, NA, NA), tz = "UTC"),
  key = bit64::as.integer64(c("9007199254740993", NA, "1", "2"))
)
saveRDS(plain, to("plain.rds"))
derived <- data.frame(answer = addNA(factor(c("yes", NA, "no"))))
derived$scaled <- scale(c(1, 2, 3))
saveRDS(derived, to("derived.rds"))
saveRDS(list(a = 1), to("list.rds"))

spss <- tibble::tibble(
  sex = labelled_spss(c(1, 2, 9, 2), c(male = 1, female = 2, refused = 9), na_values = 9, label = "Sex"),
  income = labelled_spss(c(30.5, -8, 45, -9), c(refused = -9), na_range = c(-9, -1), label = "Income"),
  age = labelled(c(34, 80, 51, 29), c("80 and over" = 80))
)
saveRDS(spss, to("labelled.rds"))
write_sav(spss, to("labelled.sav"))

stata <- tibble::tibble(
  sex = labelled(c(1, 2, tagged_na("r"), 2), c(male = 1, female = 2, refused = tagged_na("r")), label = "Sex"),
  income = labelled(c(30.5, tagged_na("d"), 45, tagged_na("r")), c(refused = tagged_na("r")), label = "Income"),
  age = spss$age
)
write_dta(stata, to("labelled.dta"))

sas <- data.frame(id = plain$id, income = c(0, 1234.5, tagged_na("R"), 99999), day = plain$day)
write_xpt(sas, to("plain.xpt"))
suppressWarnings(write_sas(sas, to("plain.sas7bdat")))

grouped <- tibble::tibble(group = c(1, 1, 2), wait = as.difftime(c(1.5, NA, 30), units = "hours"))
grouped <- dplyr::group_by(grouped, group)
# Last, since as.character() defers its work only until the text is looked at.
grouped$from_double <- as.character(c(1.5, NA, 0))
grouped$from_integer <- as.character(c(1L, NA, 2L))
saveRDS(grouped, to("grouped.rds"))

spent <- data.frame(spent = hms::hms(c(3600, 1e5, NA, 2e5)), y = c(1, 3, 5, NA))
write_sav(spent, to("times.sav"))
write_xpt(spent, to("times.xpt"))
day <- structure(c(18262, tagged_na("a"), NA, 2932896), class = "Date")
write_dta(data.frame(day = day, y = spent$y), to("times.dta"))

versions <- list(R = as.character(getRversion()), haven = as.character(packageVersion("haven")))
jsonlite::write_json(list(versions = versions), "r_compat/recorded/files.json", auto_unbox = TRUE)
