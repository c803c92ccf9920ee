# The expected values of tests/reporting/test_describe.py and test_paper_tables.py.
library(MASS)
library(splines)
options(digits = 10)
d <- birthwt

print(sapply(split(d$lwt, d$low), quantile, c(0.5, 0.25, 0.75), type = 2))
print(sapply(split(d$bwt, d$race), quantile, c(0.5, 0.25, 0.75), type = 2))
print(c(
  wilcoxon = wilcox.test(lwt ~ low, d)$p.value,
  exact = wilcox.test(c(1, 3, 4, 8, 9), c(2, 6, 10, 11, 12, 15))$p.value,
  kruskal = kruskal.test(lwt ~ race, d)$p.value,
  welch = t.test(lwt ~ low, d)$p.value,
  oneway = oneway.test(lwt ~ race, d)$p.value,
  pearson = chisq.test(d$race, d$low, correct = FALSE)$p.value,
  fisher_ht = fisher.test(d$ht, d$low)$p.value,
  fisher_ftv = fisher.test(d$ftv, d$low)$p.value,
  fisher_ptl = fisher.test(d$ptl, d$race)$p.value,
  fisher_many = fisher.test(d$ftv, d$race, workspace = 2e7)$p.value
))

crude <- glm(low ~ smoke, binomial, d, control = list(epsilon = 1e-14))
print(exp(c(coef(crude)[2], confint.default(crude)[2, ])))
fit <- glm(low ~ ns(age, 3) + smoke, binomial, d, control = list(epsilon = 1e-14))
b <- coef(fit)[2:4]
print(c(
  wald = pchisq(drop(b %*% solve(vcov(fit)[2:4, 2:4], b)), 3, lower.tail = FALSE),
  lrt = drop1(fit, test = "LRT")[2, "Pr(>Chi)"]
))
print(drop1(lm(bwt ~ ns(age, 3) * smoke, d), test = "F")[2, "Pr(>F)"])
print(coef(summary(glm.nb(Days ~ Eth, quine, control = glm.control(1e-12, 100))))[2, ])
