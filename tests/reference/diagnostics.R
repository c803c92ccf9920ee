# Writes diagnostics.json. Run it in this folder: Rscript diagnostics.R
suppressMessages(for (name in c("MASS", "car", "jsonlite")) library(name, character.only = TRUE))
options(contrasts = c("contr.treatment", "contr.treatment"))

# Two projections of a vector stand for it. They change if any row does.
digest <- function(x) drop(rbind(sin(seq_along(x)), 1 + cos(2 * seq_along(x))) %*% x)

influential <- lapply(list(
  list(data = "datasets::mtcars", formula = "mpg ~ wt + hp + factor(cyl)", weights = "carb"),
  list(data = "datasets::mtcars", formula = "mpg ~ 0 + wt + qsec + offset(drat)"),
  list(data = "MASS::birthwt", formula = "low ~ lwt + smoke + factor(race)", family = "binomial", link = "logit"),
  list(data = "MASS::menarche", formula = "cbind(Menarche, Total - Menarche) ~ Age", family = "binomial", link = "probit"),
  list(data = "MASS::Insurance", formula = "Claims ~ factor(District) + offset(log(Holders))", family = "poisson", link = "log"),
  list(data = "datasets::mtcars", formula = "carb ~ wt + hp", family = "quasipoisson", link = "log"),
  list(data = "datasets::trees", formula = "Volume ~ Girth + Height", family = "gamma", link = "inverse")
), function(case) {
  arguments <- list(as.formula(case$formula), data = eval(str2lang(case$data)))
  if (!is.null(case$weights)) arguments$weights <- str2lang(case$weights)
  if (is.null(case$family)) {
    fit <- do.call(lm, arguments)
  } else {
    arguments$family <- get(sub("gamma", "Gamma", case$family))(case$link)
    # R takes its weights from the step before the last, so start again from the estimate.
    for (again in 1:20) arguments$start <- coef(fit <- do.call(glm, arguments))
  }
  measures <- list(
    leverage = hatvalues(fit), standardized = rstandard(fit), studentized = rstudent(fit),
    cooks_d = cooks.distance(fit), dffits = dffits(fit), covratio = covratio(fit)
  )
  inflation <- if (length(labels(terms(fit))) > 1 && attr(terms(fit), "intercept")) as.matrix(vif(fit))[, 1]
  list(
    case = case, measures = lapply(measures, digest), dfbetas = unname(apply(dfbetas(fit), 2, digest)),
    gvif = I(as.numeric(inflation))
  )
})

ridges <- lapply(list(
  list(data = "datasets::longley", formula = "Employed ~ GNP + Unemployed + Population + Year"),
  list(data = "datasets::mtcars", formula = "mpg ~ wt * hp + factor(cyl)")
), function(case) {
  fit <- lm.ridge(as.formula(case$formula), eval(str2lang(case$data)), lambda = c(0, 0.01, 1, 50))
  list(case = case, lambdas = fit$lambda, path = unname(coef(fit)), gcv = unname(fit$GCV), hkb = fit$kHKB, lw = fit$kLW)
})

writeLines(toJSON(list(made_with = R.version.string, influence = influential, ridge = ridges), auto_unbox = TRUE, digits = I(11)), "diagnostics.json")
