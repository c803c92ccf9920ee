# Writes expected.json. Run it in this folder: Rscript expected.R
#
# A case is a formula, a data set and arguments. A check is a function of R's fit. To add a check, give it an
# entry in `checks` here and one of the same name in `CHECKS` in test_against_r.py.
suppressMessages({library(MASS); library(splines); library(statmod); library(brglm2); library(jsonlite)})
options(contrasts = c("contr.treatment", "contr.treatment"))

tables <- list()
load_table <- function(id) {
  d <- eval(str2lang(id))
  tables[[id]] <<- lapply(Filter(is.factor, d), levels)
  d
}

# Two projections of a vector stand for it. They change if any row does.
digest <- function(x) drop(rbind(sin(seq_along(x)), 1 + cos(2 * seq_along(x))) %*% x)

fit_case <- function(case) {
  d <- load_table(case$data)
  arguments <- c(list(as.formula(case$formula), data = d), lapply(case[intersect(names(case), c("weights", "subset"))], str2lang))
  if (is.null(case$family)) return(do.call(lm, arguments))
  # R's own rule stops early, and it takes standard errors from the step before the last.
  settle <- function(family) {
    start <- case$start
    for (step in 1:60) {
      fit <- suppressWarnings(do.call(glm, c(arguments, list(family = family, start = start, maxit = 100))))
      start <- replace(coef(fit), is.na(coef(fit)), 0)
    }
    fit
  }
  link <- if (identical(case$link, "inverse_squared")) list("1/mu^2") else as.list(case$link)
  if (case$family == "negbin" && is.null(case$theta)) {
    control <- list(link = if (is.null(case$link)) "log" else case$link, control = glm.control(1e-14, 300))
    fit <- suppressWarnings(do.call(glm.nb, c(arguments, control)))
    fit$SE.theta <- attr(theta.ml(fit$y, fitted(fit), sum(fit$prior.weights), fit$prior.weights, 100, 1e-12), "SE")
    return(fit)
  }
  family <- switch(case$family,
    negbin = negative.binomial(case$theta),
    tweedie = tweedie(case$power, 0),
    gamma = do.call(Gamma, link),
    do.call(sub("_", ".", case$family), link)
  )
  if (is.null(case$firth)) return(settle(family))
  do.call(glm, c(arguments, list(family = family, method = "brglmFit", type = "MPL_Jeffreys", epsilon = 1e-12, maxit = 5000, slowit = 0.1)))
}

# A check gives NULL where it does not apply, or where linkfit differs from R on purpose.
plain <- function(check) function(fit, case) if (is.null(case$firth)) check(fit, case)
summarise <- function(fit, case) if (is.null(case$theta)) summary(fit) else summary(fit, dispersion = 1)
residual <- function(kind) plain(function(fit, case) digest(residuals(fit, kind)))
checks <- list(
  coef = function(fit, case) coef(fit),
  se = function(fit, case) coef(summarise(fit, case))[, 2],
  p_value = function(fit, case) coef(summarise(fit, case))[, 4],
  df = function(fit, case) c(nobs(fit), df.residual(fit), length(fit$na.action)),
  deviance = function(fit, case) deviance(fit),
  null_deviance = plain(function(fit, case) fit$null.deviance),
  dispersion = function(fit, case) summarise(fit, case)$dispersion,
  likelihood = plain(function(fit, case) {
    if (!is.null(case$weights) && any(case$family %in% c("gamma", "inverse_gaussian"))) return(NULL)
    c(logLik(fit), AIC(fit), BIC(fit))
  }),
  linear = function(fit, case) if (is.null(case$family)) with(summary(fit), c(r.squared, adj.r.squared, sigma, fstatistic[1])),
  theta = function(fit, case) c(fit$theta, fit$SE.theta),
  fitted = function(fit, case) digest(fitted(fit)),
  working_weights = plain(function(fit, case) if (!is.null(case$family)) digest(fit$weights)),
  deviance_residuals = residual("deviance"),
  pearson_residuals = residual("pearson"),
  response_residuals = residual("response"),
  working_residuals = residual("working"),
  predict = function(fit, case) if (!is.null(case$new)) suppressWarnings(predict(fit, case$new, type = "response"))
)

case <- function(data, formula, family = NULL, ...) {
  Filter(Negate(is.null), list(data = data, formula = formula, family = family, ...))
}
with_links <- function(links, ...) lapply(links, function(link) case(..., link = link))
low <- "low ~ age + lwt + factor(race) + smoke"
claims <- "Claims ~ District + Group + Age + offset(log(Holders))"
beyond <- data.frame(wt = c(1, 1.513, 3, 5.424, 6), hp = c(40, 100, 150, 335, 360))
cases <- c(
  with_links(c("logit", "probit", "cloglog", "cauchit"), "MASS::birthwt", low, "binomial"),
  with_links("identity", "MASS::birthwt", "low ~ smoke + ui", "binomial"),
  with_links(c("logit", "probit", "cloglog"), "MASS::menarche", "cbind(Menarche, Total - Menarche) ~ Age", "binomial", subset = "Age < 16"),
  with_links(c("log", "identity", "sqrt"), "datasets::warpbreaks", "breaks ~ wool + tension", "poisson"),
  with_links(c("identity", "log", "inverse"), "datasets::trees", "Volume ~ Girth + Height", "gaussian"),
  with_links(c("inverse", "log", "identity"), "datasets::mtcars", "mpg ~ wt + hp", "gamma"),
  with_links(c("inverse_squared", "inverse", "log", "identity"), "datasets::mtcars", "qsec ~ wt + hp", "inverse_gaussian"),
  with_links(c("log", "sqrt", "identity"), "MASS::quine", "Days ~ Eth + Lrn", "negbin"),
  with_links(c("logit", "probit", "cloglog"), "MASS::birthwt", "low ~ lwt + factor(ptl)", "binomial", firth = TRUE),
  list(
    case("MASS::birthwt", "low ~ smoke + ui", "binomial", link = "log", start = c(-1.5, 0.2, 0.2)),
    case("MASS::menarche", "Menarche/Total ~ Age", "binomial", weights = "Total", new = data.frame(Age = c(10, 13, NA))),
    case("MASS::menarche", "cbind(Menarche, Total - Menarche) ~ Age", "quasibinomial"),
    case("datasets::esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", "binomial", subset = "tobgp != '30+'"),
    case("MASS::quine", "Sex ~ Days + Eth", "binomial"),
    case("MASS::Insurance", claims, "poisson", new = data.frame(District = "2", Group = ">2l", Age = "<25", Holders = c(5, 900))),
    case("MASS::Insurance", claims, "quasipoisson"),
    case("MASS::Insurance", "Claims ~ 0 + Age + offset(log(Holders))", "poisson"),
    case("datasets::mtcars", "carb ~ wt + hp", "poisson", weights = "gear"),
    case("datasets::mtcars", "mpg ~ wt + hp", "gamma", link = "log", weights = "carb"),
    case("datasets::mtcars", "mpg ~ wt + hp", "gaussian", weights = "carb"),
    case("datasets::airquality", "Ozone ~ Solar.R + Wind", "gamma", link = "log", subset = "Month > 5"),
    case("MASS::quine", "Days ~ Sex/Age", "negbin", theta = 2),
    case("MASS::quine", "Days ~ Eth + Age", "tweedie", power = 1.5),
    case("datasets::trees", "Volume ~ log(Girth)", "tweedie", power = 2.5),
    case("datasets::mtcars", "am ~ wt + qsec", "binomial", firth = TRUE),
    case("datasets::warpbreaks", "breaks ~ wool * tension", "poisson", firth = TRUE),
    case("MASS::quine", "Days ~ Age * Lrn", "poisson", warns = "AliasWarning"),
    case("datasets::npk", "yield ~ block + N * P * K", warns = "AliasWarning"),
    case("datasets::longley", "Employed ~ ."),
    case("datasets::airquality", "log(Ozone) ~ Solar.R + Wind * Temp"),
    case("datasets::mtcars", "mpg ~ 0 + wt + hp", weights = "1/disp", subset = "cyl != 6 & hp < 300"),
    case("datasets::mtcars", "mpg ~ ns(wt, df = 3) + bs(hp, df = 5)", new = beyond),
    case("datasets::mtcars", "mpg ~ poly(wt, 3) + scale(hp)", new = beyond),
    case("datasets::mtcars", "carb ~ ns(hp, knots = c(100, 200)) + cut(wt, c(0, 3, Inf))", "poisson", new = beyond)
  )
)
fits <- lapply(cases, function(case) {
  fit <- tryCatch(fit_case(case), error = function(e) stop(paste(case, collapse = " "), ": ", e))
  found <- lapply(checks, function(check) as.numeric(check(fit, case)))
  c(case[names(case) != "start"], list(expected = lapply(Filter(length, found), I)))
})

formulas <- list(
  "MASS::cabbages" = c(
    "Cult * Date * VitC", "Cult/VitC", "Cult/Date/VitC", "(Cult + Date)/VitC", "VitC %in% Cult",
    "Cult + Date %in% Cult", "Cult:Date", "0 + Cult:Date", "0 + VitC + Cult + Date",
    "VitC:Cult + Date - 1", "(Cult + Date + VitC)^2", "(Cult + Date + VitC)^3 - Cult:VitC",
    "Cult * Date - Cult", ". - Date", ".^2", "Date:VitC + Cult", "-1 + Date", "0 + VitC + 1",
    "C(Date, contr.sum) * Cult", "C(Date, contr.helmert)", "C(cut(VitC, 5), contr.poly)",
    "relevel(Cult, ref = 'c52') * VitC", "factor(VitC > 60, labels = c('lo', 'hi'))", "I(VitC > 60):Cult"
  ),
  "datasets::mtcars" = c(
    "cut(hp, 3)", "cut(hp, c(0, 110, 180, Inf), right = FALSE)", "poly(wt, 4)", "poly(wt, 2, raw = TRUE):factor(cyl)",
    "poly(wt, 2) * poly(hp, 2)", "ns(wt, df = 1)", "ns(wt, df = 5)", "ns(carb, df = 5)", "ns(gear, df = 3)",
    "bs(wt)", "bs(wt, df = 4, degree = 1)", "bs(carb, df = 7)", "bs(gear, df = 5)",
    "ns(hp, df = 3, Boundary.knots = c(80, 250))", "scale(wt) + I((hp - mean(hp))/sd(hp))",
    "log2(hp) + log10(disp) + log1p(am) + sqrt(wt) + exp(-wt) + abs(drat - 3.5) + sin(qsec) + cos(pi * wt)",
    "pmin(hp, 150) + pmax(wt, drat) + ifelse(am == 1 & wt > 2, hp, -wt^2) + I(hp %% 7) + I(carb %in% 1:2)",
    "factor(cyl, levels = c(8, 4, 6)) * as.factor(am)"
  )
)
matrices <- unlist(recursive = FALSE, lapply(names(formulas), function(id) {
  d <- load_table(id)
  lapply(paste(if (id == "MASS::cabbages") "HeadWt" else "mpg", "~", formulas[[id]]), function(formula) {
    x <- suppressWarnings(model.matrix(as.formula(formula), d))
    list(data = id, formula = formula, columns = unname(t(apply(x, 2, digest))))
  })
}))

json <- function(x) toJSON(x, auto_unbox = TRUE, digits = I(10), na = "null", dataframe = "columns")
lines <- function(items) paste0("[\n", paste(sapply(items, json), collapse = ",\n"), "\n]")
cat(sprintf(
  '{"made_with": %s,\n"levels": %s,\n"fits": %s,\n"matrices": %s}\n',
  json(R.version.string), json(Filter(length, tables)), lines(fits), lines(matrices)
), file = "expected.json")
