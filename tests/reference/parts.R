# Writes parts.json. Run it from this folder, with the packages glmmTMB, pscl, sandwich, MASS and jsonlite.
library(glmmTMB)

students <- pscl::bioChemists
quine <- MASS::quine
births <- MASS::birthwt
girls <- MASS::menarche
plant <- stackloss
case <- function(formula, data, family, ...) {
  control <- glmmTMBControl(optCtrl = list(rel.tol = 1e-14, iter.max = 2000, eval.max = 2000))
  fit <- suppressWarnings(glmmTMB(formula, data, family, control = control, ...))
  # Newton's steps finish what the optimiser leaves.
  best <- fit$fit$par
  for (step in 1:3) best <- best - solve(fit$obj$he(best), drop(fit$obj$gr(best)))
  list(estimate = unname(best), se = unname(sqrt(diag(solve(fit$obj$he(best))))), loglik = -fit$obj$fn(best)[[1]],
       mean = unname(predict(fit, type = "response")[1:3]))
}
articles <- art ~ fem + kid5 + ment
inflated <- pscl::zeroinfl(art ~ fem + kid5 + ment | ment, students, reltol = 1e-14)
found <- list(
  "inflated poisson" = case(articles, students, poisson, ziformula = ~ment),
  "inflated negbin" = case(articles, students, nbinom2, ziformula = ~ment),
  "weighted" = case(articles, students, poisson, ziformula = ~ment, weights = students$phd),
  "offset" = case(art ~ 0 + fem + offset(log(phd)), students, nbinom2, ziformula = ~ 0 + I(ment + 1)),
  "hurdle poisson" = case(articles, students, truncated_poisson, ziformula = ~ mar + kid5),
  "hurdle negbin" = case(articles, students, truncated_nbinom2, ziformula = ~ment, dispformula = ~fem),
  "hurdle gamma" = case(Days ~ Eth + Age, quine, ziGamma("log"), ziformula = ~Eth),
  "theta" = case(Days ~ Eth + Age, quine, nbinom2, dispformula = ~Sex),
  "gamma" = case(bwt ~ lwt + smoke, births, Gamma("log"), dispformula = ~smoke),
  "gaussian" = case(I(bwt / 1000) ~ lwt + smoke, births, gaussian, dispformula = ~ smoke + age),
  "beta" = case(I(stack.loss / 100) ~ Air.Flow + Water.Temp, plant, beta_family("probit")),
  "betabinomial" = case(cbind(Menarche, Total - Menarche) ~ Age, girls, betabinomial("cloglog")),
  "pscl" = list(
    robust = unname(sqrt(diag(sandwich::sandwich(inflated)))),
    pearson = unname(residuals(inflated, "pearson")[c(1, 500, 915)]),
    zero = unname(predict(inflated, type = "zero")[1:3])
  )
)
jsonlite::write_json(found, "parts.json", digits = 10, auto_unbox = TRUE)
