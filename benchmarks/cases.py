"""The work that `features.py` times: a table, and each feature as linkfit and its peers do it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

TERMS = "x + z + age + region + plan"


class Case(NamedTuple):
    """One piece of work, as linkfit, statsmodels and R do it. The peers are source text, with the table as `d`."""

    ours: str
    statsmodels: str | None = None
    r: str | None = None


def table(rows: int, seed: int) -> pd.DataFrame:
    """Text factors, a skewed number, some missing values, and a response for each family."""
    random = np.random.default_rng(seed)
    x, z, age = random.normal(size=rows), random.normal(size=rows), random.gamma(9, 5, rows).round()
    region, plan = random.integers(12, size=rows), random.integers(4, size=rows)
    eta = 0.4 * x - 0.2 * z + 0.01 * (age - 45) + 0.2 * np.sin(region) + 0.1 * plan
    columns = {
        "x": np.where(random.random(rows) < 0.02, np.nan, x),
        "z": z,
        "age": age,
        "region": np.array([f"region {k}" for k in range(12)])[region],
        "plan": np.array(["basic", "plus", "family", "gold"])[plan],
        "w": random.uniform(0.5, 2, rows),
        "id": random.integers(rows // 10, size=rows),
        "y": eta + random.normal(size=rows),
        "hit": (random.random(rows) < 1 / (1 + np.exp(-eta))).astype(int),
        "count": random.poisson(np.exp(eta) * random.gamma(3, 1 / 3, rows)),
        "cost": np.exp(eta) * random.gamma(4, 0.25, rows),
        "choice": (np.outer(eta, [-1, 0, 1]) + random.gumbel(size=(rows, 3))).argmax(axis=1),
    }
    return pd.DataFrame(columns)


def glm_case(formula: str, family: str, link: str, theirs: str, r_family: str, patsy: str | None = None) -> Case:
    """A fit with its summary as text."""
    return Case(
        f"str(lk.glm({formula!r}, d, {family}, link={link!r}))",
        f"str(smf.glm({patsy or formula!r}, d, family=sm.families.{theirs}).fit().summary())",
        f"capture.output(summary(glm({formula}, {r_family}, d)))",
    )


def lasso_case(response: str, family: str) -> Case:
    """A whole path with ten-fold cross-validation."""
    return Case(
        f"lk.lasso('{response} ~ {TERMS}', d, '{family}', seed=1).lam",
        r=f"with(na.omit(d), glmnet::cv.glmnet(model.matrix(~ {TERMS})[, -1], {response}, family = '{family}'))",
    )


def command(name: str, *words: str) -> str:
    """A whole process of the command."""
    return f"run(sys.executable, '-m', 'linkfit', {name!r}, {', '.join(words)})"


def script(work: str) -> str:
    """A whole process that reads the file and uses statsmodels."""
    start = (
        "import sys, pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf; d = pd.read_csv(sys.argv[1])"
    )
    return f"run(sys.executable, '-c', {f'{start}; {work}'!r}, csv)"


LM = Case(f"lk.lm('y ~ {TERMS}', d)", f"smf.ols('y ~ {TERMS}', d).fit()", f"lm(y ~ {TERMS}, d)")
LOGIT = Case(
    f"lk.glm('hit ~ {TERMS}', d, 'binomial')",
    f"smf.glm('hit ~ {TERMS}', d, family=sm.families.Binomial()).fit()",
    f"glm(hit ~ {TERMS}, binomial, d)",
)
POISSON = f"lk.glm('count ~ {TERMS}', d, 'poisson')"
LOGIT_WORDS = "csv", f"'hit ~ {TERMS}'", "'--family'", "'binomial'"
CASES = {
    "lm": Case(f"str({LM.ours})", f"str({LM.statsmodels}.summary())", f"capture.output(summary({LM.r}))"),
    "weights": Case(
        f"lk.lm('y ~ {TERMS}', d, weights='w').se",
        f"smf.wls('y ~ {TERMS}', d, weights=d.w).fit().bse",
        f"summary(lm(y ~ {TERMS}, d, weights = w))",
    ),
    "logit": glm_case(f"hit ~ {TERMS}", "'binomial'", "logit", "Binomial()", "binomial"),
    "probit": glm_case(
        f"hit ~ {TERMS}", "'binomial'", "probit", "Binomial(sm.families.links.Probit())", "binomial('probit')"
    ),
    "gamma": glm_case(f"cost ~ {TERMS}", "'gamma'", "log", "Gamma(sm.families.links.Log())", "Gamma('log')"),
    "tweedie": glm_case(
        f"count ~ {TERMS}", "lk.Tweedie(1.5)", "log", "Tweedie(var_power=1.5)", "statmod::tweedie(1.5, 0)"
    ),
    "interactions": glm_case("count ~ region*plan + plan*x + z", "'poisson'", "log", "Poisson()", "poisson"),
    "splines": glm_case("hit ~ bs(age, df=6) + bs(z, df=5) + plan", "'binomial'", "logit", "Binomial()", "binomial"),
    "negbin": Case(
        f"lk.glm('count ~ {TERMS}', d, 'negbin').se",
        f"smf.negativebinomial('count ~ {TERMS}', d).fit(disp=0, maxiter=200).bse",
        f"summary(glm.nb(count ~ {TERMS}, d))",
    ),
    "tweedie power": Case(
        f"lk.glm('I(cost * hit) ~ {TERMS}', d, 'tweedie').power", r=f"mgcv::bam(I(cost * hit) ~ {TERMS}, mgcv::tw, d)"
    ),
    "zero inflation": Case(
        f"lk.glm('I(count * hit) ~ {TERMS}', d, 'negbin', zero='~ x').se",
        r=f"pscl::zeroinfl(I(count * hit) ~ {TERMS} | x, d, dist = 'negbin')",
    ),
    "hurdle": Case(
        f"lk.glm('count ~ {TERMS}', d, 'negbin', hurdle='~ .').se",
        r=f"pscl::hurdle(count ~ {TERMS}, d, dist = 'negbin')",
    ),
    "beta": Case(
        f"lk.glm('I(cost / (1 + cost)) ~ {TERMS}', d, 'beta').se",
        r=f"betareg::betareg(I(cost / (1 + cost)) ~ {TERMS}, d)",
    ),
    "betabinomial": Case(
        f"lk.glm('cbind(count, choice + 1) ~ {TERMS}', d, 'betabinomial').se",
        r=f"glmmTMB::glmmTMB(cbind(count, choice + 1) ~ {TERMS}, d, glmmTMB::betabinomial)",
    ),
    "dispersion": Case(
        f"lk.glm('y ~ {TERMS}', d, dispersion='~ x + plan').se",
        r=f"glmmTMB::glmmTMB(y ~ {TERMS}, d, dispformula = ~ x + plan)",
    ),
    "firth": Case(
        f"lk.glm('hit ~ {TERMS}', d, 'binomial', firth=True).se",
        r=f"logistf::logistf(hit ~ {TERMS}, d, pl = FALSE)",
    ),
    "multinom": Case(
        f"lk.multinom('choice ~ {TERMS}', d).se",
        f"smf.mnlogit('choice ~ {TERMS}', d).fit(disp=0).bse",
        f"nnet::multinom(choice ~ {TERMS}, d, trace = FALSE)",
    ),
    "ordinal": Case(f"lk.ordinal('choice ~ {TERMS}', d).se", r=f"ordinal::clm(factor(choice) ~ {TERMS}, data = d)"),
    "loglin": Case(
        "lk.loglin('~ region*plan + choice', d).se",
        r="summary(glm(Freq ~ region*plan + choice, poisson, as.data.frame(xtabs(~ region + plan + choice, d))))",
    ),
    "ridge": Case(
        f"lk.ridge('y ~ {TERMS}', d, lambdas=np.arange(1, 51)).lam", r=f"lm.ridge(y ~ {TERMS}, d, lambda = 1:50)"
    ),
    "ridge logit": Case(f"lk.ridge('hit ~ {TERMS}', d, family='binomial').lam"),
    "lasso": lasso_case("y", "gaussian"),
    "lasso logit": lasso_case("hit", "binomial"),
    "lasso multinomial": lasso_case("choice", "multinomial"),
    "rsm": Case("lk.rsm('y ~ SO(x, z)', d).canonical()"),
    "optimize": Case("lk.rsm('y ~ SO(x, z)', d).optimize()"),
    "box-cox": Case(f"lk.lm('cost ~ {TERMS}', d).box_cox()", r=f"boxcox(cost ~ {TERMS}, data = d, plotit = FALSE)"),
    "predict": Case(
        f"{LOGIT.ours}.predict(d, interval='confidence')",
        f"{LOGIT.statsmodels}.get_prediction(d).summary_frame()",
        f"predict({LOGIT.r}, d, se.fit = TRUE)",
    ),
    "prediction interval": Case(f"{POISSON}.predict(d, interval='prediction')"),
    "confint": Case(
        f"{LOGIT.ours}.confint()", r=f"if (nrow(d) < 1e4) suppressMessages(confint({LOGIT.r})) else stop()"
    ),
    "anova lm": Case(f"{LM.ours}.anova(2)", f"sm.stats.anova_lm({LM.statsmodels}, typ=2)", f"car::Anova({LM.r})"),
    "anova glm": Case(f"{LOGIT.ours}.anova()", r=f"anova({LOGIT.r})"),
    "drop1": Case(f"{LOGIT.ours}.drop1()", r=f"drop1({LOGIT.r}, test = 'Chisq')"),
    "add1": Case(f"{LOGIT.ours}.add1('~ . + w + x:plan')", r=f"add1({LOGIT.r}, ~ . + w + x:plan, test = 'Chisq')"),
    "wald test": Case(f"{LOGIT.ours}.wald_test('region')", f"{LOGIT.statsmodels}.wald_test_terms(scalar=True)"),
    "step lm": Case(f"{LM.ours}.step('~ . + w + x:z + x:plan')", r=f"step({LM.r}, ~ . + w + x:z + x:plan, trace = 0)"),
    "robust": Case(
        f"{LM.ours}.robust('HC3').se",
        f"{LM.statsmodels}.HC3_se",
        f"sandwich::vcovHC({LM.r})",
    ),
    "clustered": Case(
        f"{LOGIT.ours}.robust('HC0', cluster='id').se", r=f"sandwich::vcovCL({LOGIT.r}, d$id[!is.na(d$x)])"
    ),
    "CR2": Case(f"{LM.ours}.robust(cluster='id').tidy()", r=f"estimatr::lm_robust(y ~ {TERMS}, d, clusters = id)"),
    "survey": Case(
        f"lk.glm('hit ~ {TERMS}', d, 'binomial', weights='w').robust(cluster='id', strata='plan').se",
        r=f"survey::svyglm(hit ~ {TERMS}, survey::svydesign(~id, strata = ~plan, weights = ~w, data = d, nest = TRUE), "
        "family = quasibinomial)",
    ),
    "influence": Case(
        f"{LOGIT.ours}.influence()",
        f"{LOGIT.statsmodels}.get_influence().cooks_distance",
        f"influence.measures({LOGIT.r})",
    ),
    "vif": Case(f"{LM.ours}.vif()", r=f"car::vif({LM.r})"),
    "outliers": Case(f"{LOGIT.ours}.outliers()"),
    "check": Case(f"{POISSON}.check()"),
    "contrast": Case(
        "lk.glm('hit ~ plan*x', d, 'binomial').contrast('x', by='plan')",
        r="summary(emmeans::emtrends(glm(hit ~ plan*x, binomial, d), 'plan', 'x'))",
    ),
    "pairs": Case(
        f"{LM.ours}.contrast('region', against='all')", r=f"confint(pairs(emmeans::emmeans({LM.r}, 'region')))"
    ),
    "means": Case(
        f"{LOGIT.ours}.means('region')", r=f"summary(emmeans::emmeans({LOGIT.r}, 'region', type = 'response'))"
    ),
    "standardized": Case(
        f"{LOGIT.ours}.means('plan', over='rows')", r=f"marginaleffects::avg_predictions({LOGIT.r}, variables = 'plan')"
    ),
    "subgroups": Case(f"{LOGIT.ours}.subgroups('x', ['plan', 'age > 45'])"),
    "marginal": Case(f"{LOGIT.ours}.marginal()", f"{LOGIT.statsmodels}.get_margeff(dummy=True).margeff_se"),
    "bootstrap": Case(
        f"{LOGIT.ours}.bootstrap(n=200, seed=1)",
        r=f"{{stopifnot(nrow(d) < 1e4); boot::boot(d, \\(d, i) coef(glm(hit ~ {TERMS}, binomial, d[i, ])), 200)}}",
    ),
    "bootstrap negbin": Case(f"lk.glm('count ~ {TERMS}', d, 'negbin').bootstrap(n=50, seed=1)"),
    "simulate": Case(f"{POISSON}.simulate(100, seed=1)", r=f"simulate(glm(count ~ {TERMS}, poisson, d), 100)"),
    "cross-validate": Case(
        f"{LOGIT.ours}.cross_validate(seed=1)",
        r=f"{{d <- na.omit(d); boot::cv.glm(d, {LOGIT.r}, K = 10)}}",
    ),
    "by group": Case(
        "lk.by_group('hit ~ x + z', d, 'binomial', by='region')",
        r="lapply(split(d, d$region), function(d) coef(summary(glm(hit ~ x + z, binomial, d))))",
    ),
    "pool": Case(
        f"lk.pool([{LOGIT.ours} for _ in range(5)]).tidy()", r=f"summary(mice::pool(lapply(1:5, \\(k) {LOGIT.r})))"
    ),
    "score": Case(f"{LOGIT.ours}.score(d)"),
    "actual expected": Case(f"{POISSON}.actual_expected('fitted')"),
    "rating table": Case(f"{POISSON}.rating_table(base='largest')"),
    "sql": Case("lk.glm('count ~ ns(age, df=4) + region*plan + x', d, 'poisson').to_sql()"),
    "table": Case(f"str({LOGIT.ours}.table(exponentiate=True))"),
    "crude table": Case(f"{LOGIT.ours}.table(exponentiate=True, crude=True).save(folder / 'table.docx')"),
    "describe": Case("str(lk.describe(d, by='plan'))"),
    "explain": Case(f"{LOGIT.ours}.explain()"),
    "plot": Case(f"{LM.ours}.plot().savefig(folder / 'plot.png')"),
    "report": Case(f"{LOGIT.ours}.report(folder / 'report.html')"),
    "save and load": Case(f"{LOGIT.ours}.save(folder / 'fit.json'), lk.load(folder / 'fit.json')"),
    "random intercept": Case(
        f"lk.lm('y ~ {TERMS} + (1 | id)', d).tidy()", None, f"summary(lmerTest::lmer(y ~ {TERMS} + (1 | id), d))"
    ),
    "random slope": Case(
        f"lk.lm('y ~ {TERMS} + (z | id)', d).tidy()", r=f"summary(lmerTest::lmer(y ~ {TERMS} + (z | id), d))"
    ),
    "random logit": Case(
        "lk.glm('hit ~ x + z + plan + (1 | id)', d, 'binomial', points=1).se",
        r="glmmTMB::glmmTMB(hit ~ x + z + plan + (1 | id), d, binomial)",
    ),
    "variances": Case(
        "lk.lm('y ~ x + z + (1 | region)', d).variances()",
        r="suppressMessages(confint(lme4::lmer(y ~ x + z + (1 | region), d), 'theta_'))",
    ),
    "smooth linear": Case(
        "lk.lm('y ~ s(x) + s(age) + plan', d).smooths",
        r="summary(mgcv::bam(y ~ s(x, bs = 'cr') + s(age, bs = 'cr') + plan, data = d, discrete = TRUE))",
    ),
    "smooth in groups": Case(
        "lk.glm('hit ~ s(x) + plan + (1 | region)', d, 'binomial').smooths",
        r="summary(mgcv::bam(hit ~ s(x, bs = 'cr') + plan + s(region, bs = 're'), binomial, "
        "transform(d, region = factor(region)), discrete = TRUE))",
    ),
    "smooth": Case(
        "lk.glm('hit ~ s(x) + s(age) + plan', d, 'binomial').smooths",
        None,
        "summary(mgcv::bam(hit ~ s(x, bs = 'cr') + s(age, bs = 'cr') + plan, binomial, d, discrete = TRUE))",
    ),
    "strata": Case(
        "lk.glm('hit ~ x + z + age + strata(id)', d, 'binomial').tidy()",
        None,
        "{library(survival); summary(clogit(hit ~ x + z + age + strata(id), d))}",
    ),
    "from csv": Case(
        f"lk.glm('hit ~ {TERMS}', csv, 'binomial').se",
        f"{LOGIT.statsmodels}.bse".replace(", d,", ", pd.read_csv(csv),"),
        f"summary(glm(hit ~ {TERMS}, binomial, read.csv(csv, na.strings = '')))",
    ),
    "from parquet": Case(
        f"lk.glm('hit ~ {TERMS}', parquet, 'binomial').se",
        f"{LOGIT.statsmodels}.bse".replace(", d,", ", pd.read_parquet(parquet),"),
    ),
    "from stata": Case(
        f"lk.glm('hit ~ {TERMS}', stata, 'binomial').se",
        f"{LOGIT.statsmodels}.bse".replace(", d,", ", pd.read_stata(stata),"),
    ),
    "from excel": Case(
        f"lk.glm('hit ~ {TERMS}', excel, 'binomial').se",
        f"{LOGIT.statsmodels}.bse".replace(", d,", ", pd.read_excel(excel, engine='calamine'),"),
    ),
    "command": Case(command("glm", *LOGIT_WORDS), script(f"print({LOGIT.statsmodels}.summary())")),
    "command predict": Case(
        command("predict", "saved", "csv", "'--output'", "folder / 'out.csv'"),
        script(f"{LOGIT.statsmodels}.predict(d).to_csv(sys.argv[1] + '.out')"),
    ),
    "command report": Case(command("glm", *LOGIT_WORDS, "'--report'", "folder / 'report.html'")),
}
# These need no table.
DESIGNS = {
    "composite": Case("lk.doe.ccd(5, seed=1)"),
    "fraction": Case("lk.doe.fractional(9, resolution=4, seed=1)"),
    "screening": Case("lk.doe.definitive_screening(10, seed=1)"),
    "optimal": Case(
        "lk.doe.optimal(4, runs=20, seed=1)", r="AlgDesign::optFederov(~ quad(.), AlgDesign::gen.factorial(3, 4), 20)"
    ),
    "optimal, large": Case(
        "lk.doe.optimal(8, runs=54, seed=1)", r="AlgDesign::optFederov(~ quad(.), AlgDesign::gen.factorial(3, 8), 54)"
    ),
    "evaluate": Case("lk.doe.evaluate(lk.doe.ccd(4, seed=1))"),
}
