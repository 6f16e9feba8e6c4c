# R's answers on examples/houses.csv. From the project's root: Rscript tests/r/houses.R
# The keys are those of the public reference cases, so that one set of tests reads both.
library(sandwich)
library(lmtest)

houses <- read.csv("examples/houses.csv", stringsAsFactors = TRUE)

answers <- function(name, formula, weights = NULL, cluster = NULL) {
  used <- complete.cases(houses[c(all.vars(as.formula(formula)), weights, cluster)])
  rows <- houses[used, ]
  rows$.w <- if (is.null(weights)) 1 else rows[[weights]]
  fit <- if (is.null(weights)) lm(formula, rows) else lm(formula, rows, weights = .w)
  about <- summary(fit)
  table <- about$coefficients
  f <- about$fstatistic
  intercept <- attr(terms(fit), "intercept") == 1
  errors <- function(covariance) I(unname(sqrt(diag(covariance))))
  first <- function(values) I(unname(values[1:5]))
  band <- function(kind) predict(fit, rows[1:5, ], interval = kind, weights = 1)

  design <- model.matrix(fit)[, -1, drop = FALSE]
  inflated <- intercept && ncol(design) > 1
  general <- if (inflated && length(attr(terms(fit), "term.labels")) < ncol(design)) {
    as.list(suppressMessages(car::vif(fit))[, "GVIF"])
  }
  case <- list(
    name = name, formula = formula, terms = I(rownames(table)),
    coefficients = I(unname(table[, 1])), standard_errors = I(unname(table[, 2])),
    t = I(unname(table[, 3])), p = I(unname(table[, 4])),
    conf_low = I(unname(confint(fit)[, 1])), conf_high = I(unname(confint(fit)[, 2])),
    n = nrow(rows), n_missing = sum(!used), n_zero_weight = 0, df_residual = fit$df.residual,
    residual_sd = about$sigma, r_squared = about$r.squared, adj_r_squared = about$adj.r.squared,
    f_statistic = f[[1]], f_p = pf(f[[1]], f[[2]], f[[3]], lower.tail = FALSE),
    aic = AIC(fit), bic = BIC(fit),
    hc0 = errors(vcovHC(fit, "HC0")), hc1 = errors(vcovHC(fit, "HC1")),
    hc2 = errors(vcovHC(fit, "HC2")), hc3 = errors(vcovHC(fit, "HC3")),
    durbin_watson = if (is.null(weights)) dwtest(fit)$statistic[[1]],
    breusch_pagan = if (is.null(weights) && intercept) bptest(fit)$statistic[[1]],
    vif = if (inflated) I(c(NA, unname(diag(solve(cov.wt(design, rows$.w, TRUE)$cor))))),
    gvif = general,
    diagnostic_rows = first(which(used) - 1),
    leverage = first(hatvalues(fit)), cooks_distance = first(cooks.distance(fit)),
    studentized_residuals = first(rstudent(fit)), standardized_residuals = first(rstandard(fit)),
    predictions = list(
      rows = first(which(used) - 1), fit = first(band("confidence")[, "fit"]),
      conf_low = first(band("confidence")[, "lwr"]), conf_high = first(band("confidence")[, "upr"]),
      pred_low = first(band("prediction")[, "lwr"]), pred_high = first(band("prediction")[, "upr"])
    )
  )
  case$weights <- weights
  if (!is.null(cluster)) {
    case$cluster <- cluster
    case$cluster_standard_errors <- errors(vcovCL(fit, rows[[cluster]], type = "HC1"))
    case$n_clusters <- length(unique(rows[[cluster]]))
  }
  case
}

cases <- list(
  answers("houses_line", "price ~ area"),
  answers("houses_interaction", "price ~ area * district + log(age)"),
  answers("houses_logged", "log(price) ~ log(area) + age + I(age^2)", cluster = "district"),
  answers("houses_weighted", "price ~ age + district", weights = "area"),
  answers("houses_no_intercept", "price ~ 0 + district + area")
)
json <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(17), null = "null", na = "null")
writeLines(c("[", paste(json, collapse = ",\n"), "]"), "tests/r/houses.json")
