# Writes figures.json: Rscript tests/reference/figures.R
library(splines)
births <- MASS::birthwt
numbers <- function(x) paste0("[", paste(format(as.vector(x), digits = 15), collapse = ", "), "]")
exact <- glm.control(epsilon = 1e-14, maxit = 100)

# The log odds ratio against a weight of 120, with its standard error.
curve <- glm(low ~ ns(lwt, 3) + smoke, binomial, births, control = exact)
new <- data.frame(lwt = c(80, 165, 250, 120), smoke = 0)
rows <- model.matrix(delete.response(terms(curve)), new)
change <- sweep(rows[1:3, ], 2, rows[4, ])
eta <- predict(curve, new)

# The effect of smoking in each race.
main <- glm(low ~ age + smoke + factor(race), binomial, births, control = exact)
nested <- glm(low ~ age + factor(race) / smoke, binomial, births, control = exact)
within <- coef(summary(nested))[5:7, ]

writeLines(paste0(
  '{\n"log_ratio": ', numbers(eta[1:3] - eta[4]),
  ',\n"log_ratio_error": ', numbers(sqrt(diag(change %*% vcov(curve) %*% t(change)))),
  ',\n"within": ', numbers(within[, 1]),
  ',\n"within_error": ', numbers(within[, 2]),
  ',\n"interaction_p": ', numbers(anova(main, nested, test = "LRT")[2, "Pr(>Chi)"]), "\n}"
), "tests/reference/figures.json")
