# Writes pool.json, the results of mice's pool and D1. Run it from the repository's root.
# The completed data sets are made by arithmetic, which tests/models/test_pool.py repeats.
library(mice)

births <- read.csv("src/linkfit/datasets/birthwt.csv")
completed <- function(k, rows = nrow(births)) {
  d <- births
  i <- seq_len(nrow(d))
  d$lwt <- ifelse(i %% 3 == 0, 90 + (i * k * 7) %% 83, d$lwt)
  d$race <- ifelse(i %% 5 == 0, 1 + (i * k) %/% 7 %% 3, d$race)
  d$size <- 1 + (d$bwt > 2500) + (d$bwt > 3300)
  d[round(seq(1, nrow(d), length.out = rows)), ]
}

case <- function(fit, m = 5, rows = nrow(births), dfcom = NULL, joint = TRUE) {
  fits <- function(right) as.mira(lapply(seq_len(m), function(k) fit(right, completed(k, rows))))
  full <- fits("lwt + smoke + factor(race)")
  pooled <- pool(full, dfcom = dfcom)
  table <- summary(pooled, conf.int = TRUE, conf.level = 0.9)
  result <- list(
    estimate = table$estimate, std_error = table$std.error, p_value = table$p.value, df = table$df,
    fmi = pooled$pooled$fmi, lower = table$conf.low, upper = table$conf.high
  )
  if (joint) result$d1 <- unname(D1(full, fits("lwt + smoke"), dfcom = dfcom)$result[1, 1:4])
  result
}

model <- function(left, right) as.formula(paste(left, "~", right))
tight <- glm.control(epsilon = 1e-14, maxit = 100)
linear <- function(right, d) lm(model("bwt", right), d)
general <- function(left, family) function(right, d) glm(model(left, right), family, d, control = tight)
negbin <- function(right, d) MASS::glm.nb(model("ftv", right), d, control = glm.control(1e-12, 100))
multinomial <- function(right, d) {
  nnet::multinom(model("factor(size)", right), d, reltol = 1e-15, maxit = 1000, trace = FALSE, Hess = TRUE, model = TRUE)
}
cumulative <- function(right, d) ordinal::clm(model("factor(size)", right), data = d)

cases <- list(
  linear = case(linear),
  small = case(linear, rows = 24),
  large_sample = case(linear, dfcom = Inf, joint = FALSE),
  logistic = case(general("low", binomial)),
  quasipoisson = case(general("ftv", quasipoisson)),
  negbin = case(negbin),
  multinomial = case(multinomial, joint = FALSE),
  ordinal = case(cumulative, joint = FALSE)
)
# The large-sample D1 on each side of k (m - 1) = 4.
for (m in c(3, 5)) {
  fits <- function(right) lapply(seq_len(m), function(k) linear(right, completed(k)))
  test <- mitml::testModels(fits("lwt + smoke + factor(race)"), fits("lwt + smoke"), method = "D1")
  cases[[paste0("large_d1_", m)]] <- list(d1 = unname(test$test[1, 1:4]))
}

field <- function(name, values) sprintf('    "%s": [%s]', name, paste(sprintf("%.12g", values), collapse = ", "))
entry <- function(name, x) sprintf('  "%s": {\n%s\n  }', name, paste(mapply(field, names(x), x), collapse = ",\n"))
writeLines(c("{", paste(mapply(entry, names(cases), cases), collapse = ",\n"), "}"), "tests/reference/pool.json")
