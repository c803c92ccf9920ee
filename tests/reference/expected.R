# Writes expected.json. Run it in this folder: Rscript expected.R
#
# A case is a formula, a data set and arguments. A check is a function of R's fit. To add a check, give it an
# entry in `checks` here and one of the same name in `CHECKS` in test_against_r.py.
# The same goes for `members`, which holds the intervals and tests, and `MEMBERS`.
suppressMessages(for (name in c("MASS", "splines", "statmod", "brglm2", "jsonlite", "car", "sandwich", "nnet", "logistf")) {
  library(name, character.only = TRUE)
})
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
    # glm has no Tweedie likelihood. That is in tweedie.R.
    if (!is.null(case$power) && case$power < 2) return(NULL)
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

# Each limit is found as a root, as confint() only interpolates.
profile_limits <- function(fit, case) {
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  table <- coef(summarise(fit, case))
  reach <- if (estimated(case)) qt(0.975, df.residual(fit)) else qnorm(0.975)
  rise <- reach^2 * summarise(fit, case)$dispersion
  sapply(seq_len(ncol(x)), function(j) {
    excess <- function(value) {
      offset <- x[, j] * value + if (is.null(fit$offset)) 0 else fit$offset
      held <- glm.fit(x[, -j, drop = FALSE], fit$y, fit$prior.weights, mustart = fitted(fit), offset = offset, family = family(fit), control = tight)
      held$deviance - deviance(fit) - rise
    }
    sapply(c(-1, 1), function(side) uniroot(excess, table[j, 1] + side * c(0.5, 1.7) * reach * table[j, 2], tol = 1e-13)$root)
  })
}
tight <- glm.control(1e-14, 500)
estimated <- function(case) !any(case$family %in% c("binomial", "poisson", "negbin"))
known_or_linear <- function(check) function(fit, case) if (is.null(case$family) || !estimated(case)) check(fit, case)
test_of <- function(case) if (estimated(case)) "F" else "Chisq"
changes <- function(table) unlist(table[-1, c(1, ncol(table) - 1, ncol(table))])
p_values <- function(table) na.omit(table[rownames(table) != "(Intercept)", ncol(table)])
by_car <- function(fit, case, type) {
  if (is.null(case$family)) Anova(fit, type = type) else Anova(fit, type = type, test.statistic = if (estimated(case)) "F" else "LR")
}
sum_coded <- function(fit) {
  old <- options(contrasts = c("contr.sum", "contr.sum"))
  on.exit(options(old))
  update(fit, start = NULL)
}
members <- list(
  profile = function(fit, case) if (is.null(case$family)) t(confint(fit)) else profile_limits(fit, case),
  drop1 = known_or_linear(function(fit, case) changes(drop1(fit, test = test_of(case)))),
  add1 = known_or_linear(function(fit, case) changes(add1(fit, as.formula(case$scope), test = test_of(case)))),
  # R takes a Tweedie dispersion as known here, though it estimates it.
  anova1 = function(fit, case) if (is.null(case$power)) p_values(anova(fit, test = test_of(case))),
  anova2 = function(fit, case) if (is.null(fit$theta)) p_values(by_car(fit, case, 2)),
  anova3 = function(fit, case) if (is.null(fit$theta)) p_values(by_car(sum_coded(fit), case, 3)),
  step = known_or_linear(function(fit, case) {
    chosen <- stepAIC(fit, list(lower = ~1, upper = as.formula(case$scope)), trace = 0)
    c(df.residual(chosen), logLik(chosen))
  }),
  sandwich = function(fit, case) sapply(paste0("HC", 0:3), function(type) sqrt(diag(vcovHC(fit, type)))),
  clustered = function(fit, case) sqrt(diag(vcovCL(fit, cluster = load_table(case$data)[[case$cluster]]))),
  link_errors = function(fit, case) digest(predict(fit, se.fit = TRUE)$se.fit),
  prediction_limits = function(fit, case) if (is.null(case$family)) apply(predict(fit, interval = "prediction")[, -1], 2, digest),
  dose = function(fit, case) if (case$data == "MASS::menarche") {
    found <- dose.p(fit, p = c(0.1, 0.5))
    c(found, attr(found, "SE"))
  }
)
births <- function(formula, ...) case("MASS::birthwt", formula, ..., scope = "~ . + ui + ht + lwt:smoke", cluster = "age")
insured <- function(...) case("MASS::Insurance", claims, ..., scope = "~ .^2", cluster = "District")
absent <- function(...) case("MASS::quine", "Days ~ Eth * Age + Sex", ..., scope = "~ . + Lrn + Sex:Age", cluster = "Age")
motors <- function(...) case("datasets::mtcars", "mpg ~ wt * factor(am) + drat", ..., scope = "~ . + qsec + hp", cluster = "carb")
girls <- function(...) case("MASS::menarche", "cbind(Menarche, Total - Menarche) ~ Age", ..., scope = "~ . + I(Age^2)", cluster = "Menarche")
tested <- lapply(
  list(
    births("low ~ age + lwt + factor(race) * smoke", "binomial"), births(low, "binomial", link = "cloglog"),
    births("bwt ~ age + lwt + factor(race) * smoke"), girls("binomial"), girls("quasibinomial", link = "probit"),
    insured("poisson"), insured("quasipoisson"), absent("negbin"), absent("tweedie", power = 1.5),
    motors(weights = "gear"), motors("gamma"), motors("inverse_gaussian", link = "log"), motors("gaussian", link = "log")
  ),
  function(case) {
    fit <- fit_case(case)
    if (!is.null(case$family)) fit$control <- fit$call$control <- tight
    fit$call$start <- NULL
    found <- lapply(members, function(member) as.numeric(suppressWarnings(member(fit, case))))
    c(case, list(expected = lapply(Filter(length, found), I)))
  }
)

penalized <- lapply(
  list(case("MASS::birthwt", "low ~ lwt + smoke + factor(ptl)"), case("datasets::mtcars", "am ~ factor(gear)")),
  function(case) {
    strict <- list(maxit = 5000, lconv = 1e-10, xconv = 1e-10)
    fit <- logistf(as.formula(case$formula), load_table(case$data), control = do.call(logistf.control, strict), plcontrol = do.call(logistpl.control, strict))
    c(case, list(expected = unname(cbind(coef(fit), fit$ci.lower, fit$ci.upper, fit$prob))))
  }
)

nominal <- lapply(
  list(case("MASS::housing", "Sat ~ Infl * Cont + Type", freq = "Freq"), case("MASS::quine", "Age ~ log1p(Days) + Sex + Eth")),
  function(case) {
    d <- load_table(case$data)
    if (!is.null(case$freq)) d <- d[rep(seq_len(nrow(d)), d[[case$freq]]), ]
    fit <- do.call(multinom, list(as.formula(case$formula), d, trace = FALSE, reltol = 1e-16, maxit = 5000))
    found <- list(
      coef = t(coef(fit)), se = t(summary(fit)$standard.errors), measures = c(deviance(fit), AIC(fit), BIC(fit)),
      anova2 = Anova(fit)[[1]], predict = t(predict(fit, load_table(case$data)[c(1, 50), ], "probs"))
    )
    c(case, list(expected = lapply(found, as.numeric)))
  }
)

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
  '{"made_with": %s,\n"levels": %s,\n"fits": %s,\n"tested": %s,\n"penalized": %s,\n"nominal": %s,\n"matrices": %s}\n',
  json(R.version.string), json(Filter(length, tables)), lines(fits), lines(tested), lines(penalized), lines(nominal), lines(matrices)
), file = "expected.json")
