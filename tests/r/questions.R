# R's answers on tests/cases/models/homes.csv. From the project's root: Rscript tests/r/questions.R
suppressMessages({library(splines); library(emmeans); library(sandwich)})

homes <- na.omit(read.csv("tests/cases/models/homes.csv", stringsAsFactors = TRUE))
homes$.w <- 1 / homes$area
entries <- function(grid, heads) {
  table <- as.data.frame(confint(grid, adjust = "none"))
  figures <- tail(seq_along(table), 5)[-3]
  lapply(seq_len(nrow(table)), function(k) c(heads(k), setNames(
    as.list(unlist(table[k, figures])), c("estimate", "standard_error", "conf_low", "conf_high"))))
}
nothing <- setNames(list(), character())
districts <- levels(homes$district)
case <- function(name, formula, args, ...) {
  list(name = name, file = "homes.csv", args = I(c("-f", formula, "--where", "age > 0", args)), ...)
}

coefficients <- function(name, formula) {
  table <- summary(lm(formula, homes))$coefficients
  case(name, formula, NULL, expect = list(coefficients = unname(table[, 1]), standard_errors = unname(table[, 2])))
}

effects <- function(name, formula, weighted = FALSE, type = "const") {
  if (!weighted) homes$.w <- 1
  fit <- lm(as.formula(formula), homes, weights = .w)
  ask <- function(f, ...) suppressMessages(f(fit, ..., weights = "outer", data = homes, vcov. = vcovHC(fit, type)))
  means <- ask(emmeans, "district")
  slope <- function(by) ask(emtrends, by, var = "area", delta.var = 1e-5)
  args <- c(if (weighted) c("--weights", "1 / area"), if (type != "const") c("--se", type))
  case(name, formula, args, then = I("effects"), tolerance = 1e-5, includes = list(
    slopes = c(
      # emtrends, unlike emmeans, takes the shares of a weighted fit from its weights.
      if (!weighted) entries(slope(~1), function(k) list(column = "area", given = nothing)),
      entries(slope("district"), function(k) list(column = "area", given = list(district = districts[k])))),
    means = entries(means, function(k) list(column = "district", level = districts[k])),
    differences = entries(contrast(means, "trt.vs.ctrl"), function(k) list(column = "district", level = districts[k + 1]))))
}

nested <- function(name, small, large, type) {
  test <- lmtest::waldtest(lm(small, homes), lm(large, homes), vcov = function(fit) vcovHC(fit, type))
  case(name, small, c("-f", large, if (type != "const") c("--se", type)),
       expect = list(tests = list("1" = list(f = test$F[2], df = test$Df[2], p = test$`Pr(>F)`[2]))))
}

cases <- list(
  coefficients("spline", "price ~ ns(area, 5) + ns(log(age), df = 2)"),
  coefficients("spline_of_one", "price ~ ns(area, 1)"),
  coefficients("spline_knots", "price ~ ns(area, knots = c(70, 100)) * garden"),
  coefficients("spline_ends", "price ~ ns(area, knots = 90, Boundary.knots = c(60, 130))"),
  coefficients("conditions", "price ~ area:I(age > 30 & garden == \"yes\") + I((age <= 10) * area)"),
  effects("effects_of_splines", "log(price) ~ ns(area, 3) * district + garden * age"),
  effects("effects_weighted", "price ~ log(area) * district + district * garden + sqrt(age)", TRUE, "HC3"),
  effects("effects_of_products", "price ~ 0 + district:area + area:age + I(area^3/age) + garden"),
  nested("nested", "price ~ area", "price ~ area * district", "const"),
  nested("nested_robust", "price ~ garden + area", "price ~ garden + area * district", "HC3")
)
json <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(15))
writeLines(c("[", paste(json, collapse = ",\n"), "]"), "tests/cases/models/more_questions.json")
