"""Time every public feature on a small and a large table, beside statsmodels and R where they have it.

    python benchmarks/features.py [NAME ...] [--rows 500 200000] [--seed 1]

The peers are statsmodels, and Rscript on PATH with MASS, nnet, sandwich, car, pscl, glmnet and brglm2.
Each is skipped if absent.
A time is the best of several warm runs, from a frame in memory to the result, and includes the fit.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import linkfit as lk

MODULES = {"lk": lk, "sys": sys}
with suppress(ImportError):
    MODULES |= {"sm": import_module("statsmodels.api"), "smf": import_module("statsmodels.formula.api")}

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


LM = Case(f"lk.lm('y ~ {TERMS}', d)", f"smf.ols('y ~ {TERMS}', d).fit()", f"lm(y ~ {TERMS}, d)")
LOGIT = Case(
    f"lk.glm('hit ~ {TERMS}', d, 'binomial')",
    f"smf.glm('hit ~ {TERMS}', d, family=sm.families.Binomial()).fit()",
    f"glm(hit ~ {TERMS}, binomial, d)",
)
POISSON = f"lk.glm('count ~ {TERMS}', d, 'poisson')"
COMMAND = f"[sys.executable, '-m', 'linkfit', 'glm', csv, 'hit ~ {TERMS}', '--family', 'binomial']"
SCRIPT = (
    "import sys, pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf; d = pd.read_csv(sys.argv[1]); "
    f"print({LOGIT.statsmodels}.summary())"
)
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
    "tweedie power": Case(f"lk.glm('I(cost * hit) ~ {TERMS}', d, 'tweedie').power"),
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
        r=f"mgcv::gam(I(cost / (1 + cost)) ~ {TERMS}, mgcv::betar, d, method = 'ML')",
    ),
    "firth": Case(
        f"lk.glm('hit ~ {TERMS}', d, 'binomial', firth=True).se",
        r=f"glm(hit ~ {TERMS}, binomial, d, method = brglm2::brglmFit)",
    ),
    "multinom": Case(
        f"lk.multinom('choice ~ {TERMS}', d).se",
        f"smf.mnlogit('choice ~ {TERMS}', d).fit(disp=0).bse",
        f"nnet::multinom(choice ~ {TERMS}, d, trace = FALSE)",
    ),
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
    "step lm": Case(f"{LM.ours}.step('~ . + w + x:z + x:plan')", r=f"step({LM.r}, ~ . + w + x:z + x:plan, trace = 0)"),
    "robust": Case(
        f"{LM.ours}.robust('HC3').se",
        f"{LM.statsmodels}.HC3_se",
        f"sandwich::vcovHC({LM.r})",
    ),
    "clustered": Case(f"{LOGIT.ours}.robust(cluster='id').se", r=f"sandwich::vcovCL({LOGIT.r}, d$id[!is.na(d$x)])"),
    "influence": Case(
        f"{LOGIT.ours}.influence()",
        f"{LOGIT.statsmodels}.get_influence().cooks_distance",
        f"influence.measures({LOGIT.r})",
    ),
    "vif": Case(f"{LM.ours}.vif()", r=f"car::vif({LM.r})"),
    "outliers": Case(f"{LOGIT.ours}.outliers()"),
    "check": Case(f"{POISSON}.check()"),
    "contrast": Case("lk.glm('hit ~ plan*x', d, 'binomial').contrast('x', by='plan')"),
    "means": Case(f"{LOGIT.ours}.means('region', over='rows')"),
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
    "pool": Case(f"lk.pool([{LOGIT.ours} for _ in range(5)]).tidy()"),
    "score": Case(f"{LOGIT.ours}.score(d)"),
    "actual expected": Case(f"{POISSON}.actual_expected('fitted')"),
    "rating table": Case(f"{POISSON}.rating_table(base='largest')"),
    "sql": Case("lk.glm('count ~ ns(age, df=4) + region*plan + x', d, 'poisson').to_sql()"),
    "table": Case(f"str({LOGIT.ours}.table(exponentiate=True))"),
    "plot": Case(f"{LM.ours}.plot().savefig(folder / 'plot.png')"),
    "report": Case(f"{LOGIT.ours}.report(folder / 'report.html')"),
    "save and load": Case(f"{LOGIT.ours}.save(folder / 'fit.json'), lk.load(folder / 'fit.json')"),
    "random intercept": Case(
        f"lk.lm('y ~ {TERMS} + (1 | id)', d).tidy()", None, f"summary(lmerTest::lmer(y ~ {TERMS} + (1 | id), d))"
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
    "command": Case(
        f"subprocess.run({COMMAND}, check=True, capture_output=True)",
        "subprocess.run([sys.executable, '-c', SCRIPT, csv], check=True, capture_output=True)",
    ),
}

R_TIMER = """suppressMessages({library(MASS); library(splines)}); csv <- commandArgs(TRUE)[1]
d <- read.csv(csv, na.strings = ""); work <- function() suppressWarnings(%s); times <- c()
while (length(times) < 2 || (sum(times) < 0.5 && length(times) < 30)) {
  start <- Sys.time(); work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (sum(times) > 5) break
}
cat(min(times))"""


def in_python(source: str | None, scope: dict) -> float:
    """The best time of an expression, or NaN if there is none or its library is absent."""
    if source is None or ("smf" not in scope and "lk" not in source and "linkfit" not in source):
        return np.nan
    code, times = compile(source, "case", "eval"), []
    while (len(times) < 3 and sum(times) < 5) or (sum(times) < 0.5 and len(times) < 30):
        start = time.perf_counter()
        eval(code, scope)
        times.append(time.perf_counter() - start)
    return min(times)


def in_r(source: str | None, csv: Path) -> float:
    """The best time of an R expression, or NaN if R cannot run it."""
    if source is None or not shutil.which("Rscript"):
        return np.nan
    run = subprocess.run(["Rscript", "-e", R_TIMER % source, csv], capture_output=True, text=True, check=False)
    return np.nan if run.returncode else float(run.stdout)


def main() -> None:
    """Print a line for each case and size."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 200_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="time no peers")
    options = parser.parse_args()
    print(f"{'case':20} {'rows':>8} {'linkfit ms':>11} {'statsmodels':>11} {'R':>9} {'ratio':>6}")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
            folder, d = Path(name), table(rows, options.seed)
            d.to_csv(csv := folder / "d.csv", index=False)
            d.to_parquet(parquet := folder / "d.parquet")
            scope = {**globals(), **MODULES, "d": d, "folder": folder, "csv": csv, "parquet": parquet}
            for title in options.names or CASES:
                case = Case(CASES[title].ours) if options.alone else CASES[title]
                ours, theirs, r = in_python(case.ours, scope), in_python(case.statsmodels, scope), in_r(case.r, csv)
                times = f"{ours * 1e3:11.1f} {theirs * 1e3:11.1f} {r * 1e3:9.1f}"
                line = f"{title:20} {rows:8} {times} {np.fmin(theirs, r) / ours:6.1f}"
                print(line.replace("nan", "  -"), flush=True)


if __name__ == "__main__":
    main()
