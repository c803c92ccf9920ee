# Writes ordinal.json. Run it from this folder, with the packages ordinal, sandwich, MASS and jsonlite.
library(ordinal)

housing <- MASS::housing[rep(seq_len(72), MASS::housing$Freq), ]
case <- function(link, formula, data) {
  fit <- eval(bquote(clm(.(formula), data = .(substitute(data)), link = .(link), control = list(gradTol = 1e-10))))
  slopes <- names(fit$beta)
  shares <- predict(fit, data[c(1, 70), -match(all.vars(formula)[1], names(data))], interval = TRUE, se.fit = TRUE)
  list(
    coef = unname(fit$beta), thresholds = unname(fit$alpha), se = unname(sqrt(diag(vcov(fit)))), aic = AIC(fit),
    confint = unname(confint(fit, step.warn = 100, nsteps = 400, max.steps = 2000)),
    robust = unname(sqrt(diag(sandwich::sandwich(fit)))[slopes]),
    drop1 = drop1(fit, test = "Chisq")$LRT[-1], parallel = nominal_test(fit)$LRT[-1],
    shares = lapply(shares, unname)
  )
}
links <- c(logit = "logit", probit = "probit", cloglog = "cloglog")
found <- lapply(links, function(link) case(link, Sat ~ Infl + Type + Cont, housing))
jsonlite::write_json(found, "ordinal.json", digits = 10, auto_unbox = TRUE)
