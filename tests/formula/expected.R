# Writes expected.json: run `Rscript expected.R` in this folder. It needs rms and jsonlite.
library(splines)
rcs <- rms::rcs
set.seed(14)
n <- 120
d <- data.frame(
  y = round(rnorm(n, 10, 2), 3), x = round(runif(n, 1, 14), 3), w = round(rnorm(n), 3), p = round(runif(n, .05, .95), 3),
  k = rbinom(n, 1, .5), m = sample(c(2, 5, 10, 20), n, TRUE), a = sample(c("p", "q", "r"), n, TRUE),
  b = sample(c("u", "v"), n, TRUE), flag = runif(n) > .5, z = sample(1:9, n, TRUE), h = sample(c("hi", "lo", "mid"), n, TRUE),
  ok = runif(n) > .4, t = round(rexp(n), 3), half = sample(c(.05, .15, .25, .35, 2.675, 1.005, -.45), n, TRUE)
)
d$zeros <- ifelse(runif(n) < .3, 0, d$t)
d$capped <- pmin(pmax(d$x, 3), 12)
d$z[c(1:12, sample(n, 15))] <- NA
d$h[c(1:12, sample(n, 10))] <- NA
d$ok[sample(n, 20)] <- NA

formulas <- readLines("formulas.txt")
fit <- function(line) {
  parts <- strsplit(line, " ; ")[[1]]
  model <- eval(str2lang(sprintf("lm(%s, d%s)", parts[1], if (length(parts) > 1) paste(", subset =", parts[2]) else "")))
  list(rows = nobs(model), coef = I(unname(coef(model))))
}
knots <- function(column, rows, nk) {
  found <- suppressWarnings(Hmisc::rcspline.eval(d[[column]][1:rows], nk = nk, knots.only = TRUE))
  list(column = column, rows = rows, nk = nk, knots = found)
}
cases <- expand.grid(column = c("x", "zeros", "capped"), rows = c(30, 120), nk = c(3, 4, 5, 7), stringsAsFactors = FALSE)
results <- list(data = d, fits = sapply(formulas, fit, simplify = FALSE), knots = unname(do.call(Map, c(knots, cases))))
writeLines(jsonlite::toJSON(results, dataframe = "columns", digits = I(11), na = "null", auto_unbox = TRUE), "expected.json")
