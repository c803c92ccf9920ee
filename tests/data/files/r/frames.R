# Writes the R files that the tests read. Run it in this folder, in a UTF-8 locale.
frame <- data.frame(
  y = c(1.5, NA), k = c(NA, 2L), g = factor(c("Łódź", NA), c("low", "unused", "Łódź")), s = c("é", NA),
  ok = c(TRUE, NA), day = as.Date(c("2024-01-31", NA)), at = as.POSIXct(c("2024-01-31 12:00", NA), tz = "UTC"),
  took = as.difftime(c(36, NA), units = "hours")
)
frame$q <- haven::labelled_spss(c(2, 9), c(yes = 1, no = 2, refused = 9), na_values = 9)
frame$scaled <- scale(c(1, 3), scale = FALSE)
frame$many <- list(1, 2:3)
saveRDS(tibble::as_tibble(frame), "frame.rds", compress = "xz")

first <- data.frame(y = 1:2)
second <- data.frame(dose = c(5, 10), row.names = c("a", "b"))
double <- function(x) 2 * x
save(first, double, second, file = "workspace.rda")
