# Writes tweedie.json. Run it from this folder, with the packages glmmTMB, tweedie, MASS and jsonlite.
library(glmmTMB)
library(tweedie)
set.seed(1)

grid <- expand.grid(
  y = c(0, 0.3, 2, 9), weight = c(0.25, 3), dispersion = c(0.05, 1, 12), power = c(1.05, 1.2, 1.5, 1.8, 1.97)
)
grid$density <- with(grid, log(mapply(
  function(y, power, phi) dtweedie.series(y, power = power, mu = 2.5, phi = phi), y, power, dispersion / weight
)))

# A weight divides the dispersion. glmmTMB's own weights are frequencies.
# The tolerance is so tight that the optimizer ends by warning of singular convergence.
fitted <- function(formula, data, ...) {
  glmmTMB(
    formula, data, glmmTMB::tweedie(), dispformula = ~ 1 + offset(-log(w)), ...,
    control = glmmTMBControl(optCtrl = list(rel.tol = 1e-13, iter.max = 1000, eval.max = 1000))
  )
}
case <- function(power, dispersion, weighted, rows = 80) {
  data <- data.frame(x = round(rnorm(rows), 2), z = round(rnorm(rows), 2), o = round(rnorm(rows, 0, 0.3), 2))
  data$w <- if (weighted) round(runif(rows, 0.1, 3), 2) else 1
  data$y <- signif(rtweedie(rows, mu = exp(1 + 0.5 * data$x + data$o), phi = dispersion / data$w, power = power), 6)
  fit <- fitted(y ~ x + z + offset(o), data)
  smaller <- fitted(y ~ x + offset(o), data)
  fixed <- fitted(y ~ x + z + offset(o), data, start = list(psi = qlogis(0.4)), map = list(psi = factor(NA)))
  estimate <- unname(family_params(fit))
  list(
    data = as.list(data), coef = unname(fixef(fit)$cond), power = estimate,
    power_se = (estimate - 1) * (2 - estimate) * sqrt(unname(tail(diag(fit$sdr$cov.fixed), 1))),
    measures = c(logLik(fit), AIC(fit), BIC(fit)), at_1.4 = c(logLik(fixed), AIC(fixed), BIC(fixed)),
    smaller_aic = AIC(smaller), p_value = anova(smaller, fit)[2, "Pr(>Chisq)"]
  )
}
fits <- list(case(1.15, 3, FALSE), case(1.3, 4, TRUE), case(1.5, 10, TRUE), case(1.6, 0.4, FALSE), case(1.85, 3, TRUE))
quine <- fitted(Days ~ Eth + Age, cbind(MASS::quine, w = 1))
found <- list(
  densities = as.list(grid[is.finite(grid$density), ]), fits = fits,
  quine = list(power = unname(family_params(quine)), loglik = c(logLik(quine)))
)
jsonlite::write_json(found, "tweedie.json", digits = I(12), auto_unbox = TRUE)
