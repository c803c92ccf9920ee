# Writes effects.json. Run it from this folder, with emmeans, marginaleffects, mvtnorm, numDeriv, sandwich, nnet and MASS.
suppressMessages({library(emmeans); library(marginaleffects); library(splines)})
options(marginaleffects_numDeriv = list(method = "Richardson"))
load <- function(name) read.csv(file.path("../../src/linkfit/datasets", paste0(name, ".csv")), stringsAsFactors = TRUE)
tight <- glm.control(epsilon = 1e-14, maxit = 100)
wald <- function(x) cbind(x$estimate, x$std.error)
grid <- function(x) { s <- as.data.frame(confint(x)); unname(as.matrix(s[, ncol(s) - c(4, 3, 1, 0)])) }
pairs_of <- function(x) { s <- as.data.frame(summary(x, infer = TRUE)); unname(as.matrix(s[, ncol(s) - c(6, 5, 3, 2, 0)])) }
out <- list()

birthwt <- transform(load("birthwt"), race = factor(race), age = as.double(age), lwt = as.double(lwt))
fit <- glm(low ~ race * smoke + ns(age, df = 3) + log(lwt), binomial, birthwt, control = tight)
# marginaleffects 0.32.0 gives 0 for the slope through this spline, so that one comes from the model matrix.
rows_at <- function(step) model.matrix(delete.response(terms(fit)), transform(birthwt, age = age + step))
slope <- function(b) mean(plogis(rows_at(1e-4) %*% b) - plogis(rows_at(-1e-4) %*% b)) / 2e-4
gradient <- numDeriv::grad(slope, coef(fit), method.args = list(d = 0.01))
spline <- c(slope(coef(fit)), sqrt(drop(gradient %*% vcov(fit) %*% gradient)))
out$slopes <- unname(rbind(spline, wald(avg_slopes(fit, variables = "lwt"))))
out$by <- wald(avg_comparisons(fit, variables = "smoke", by = "race"))
out$at <- wald(avg_slopes(fit, variables = "lwt", newdata = transform(birthwt, age = 30)))
out$odds_ratio <- wald(avg_comparisons(fit, variables = "race", comparison = "lnoravg"))
out$robust <- wald(avg_comparisons(fit, variables = "race", vcov = sandwich::vcovHC(fit, "HC3")))
out$weighted <- wald(avg_slopes(lm(bwt ~ poly(age, 2) * race, birthwt, weights = lwt), variables = "age", wts = "lwt"))
out$logistic_means <- grid(emmeans(fit, "race", type = "response", cov.keep = character(0)))
out$logged_means <- grid(emmeans(lm(log(bwt) ~ race + age, birthwt), "race", type = "response"))

insurance <- transform(load("Insurance"), District = factor(District))
fit <- glm(Claims ~ District + Age + offset(log(Holders)), poisson, insurance, control = tight)
out$rates <- grid(emmeans(fit, "District", type = "response", offset = 0))

housing <- load("housing")
housing <- transform(housing[rep(seq_len(nrow(housing)), housing$Freq), ], Sat = factor(Sat, c("Low", "Medium", "High")))
fit <- MASS::polr(Sat ~ Infl + Cont, housing, Hess = TRUE, control = list(reltol = 1e-15))
out$ordinal <- wald(avg_comparisons(fit, variables = "Cont"))
fit <- nnet::multinom(Sat ~ Infl + Cont, housing, Hess = TRUE, reltol = 1e-15, trace = FALSE)
out$multinomial <- wald(avg_comparisons(fit, variables = "Cont"))

fit <- lm(Days ~ Age * Eth + Sex, load("quine"))
means <- emmeans(fit, "Age", by = "Eth")
for (method in c("tukey", "holm", "bonferroni")) {
  out[[method]] <- pairs_of(contrast(means, "pairwise", adjust = method))
}
out$previous <- pairs_of(contrast(means, "consec", adjust = "none"))

# The multivariate t, far more exactly than emmeans asks for it.
dunnett <- function(fit, name) {
  set.seed(1)
  versus <- contrast(emmeans(fit, name), "trt.vs.ctrl", adjust = "none")
  s <- summary(versus)
  exact <- mvtnorm::GenzBretz(maxpts = 3e6, abseps = 1e-6)
  sapply(abs(s$t.ratio), function(t) {
    bound <- rep(t, nrow(s))
    1 - mvtnorm::pmvt(-bound, bound, df = s$df[1], corr = cov2cor(vcov(versus)), algorithm = exact)
  })
}
out$dunnett <- dunnett(lm(Days ~ Age, load("quine")), "Age")
birthwt$visits <- factor(pmin(birthwt$ftv, 4))
out$dunnett_adjusted <- dunnett(lm(bwt ~ visits + age + lwt + race, birthwt), "visits")
writeLines(jsonlite::toJSON(out, digits = 10), "effects.json")
