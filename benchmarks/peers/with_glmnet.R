# cv.glmnet, behind the line protocol of worker.py: `Rscript with_glmnet.R FOLDER`.
suppressMessages({
  library(glmnet)
  library(jsonlite)
  doMC::registerDoMC(parallel::detectCores())
})

folder <- commandArgs(trailingOnly = TRUE)[1]
doubles <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
say <- function(value) {
  cat(toJSON(value, digits = I(17)), "\n", sep = "")
  flush(stdout())
}

y <- doubles("y")
x <- matrix(doubles("x"), length(y))
folds <- doubles("folds") + 1
alphas <- doubles("alphas")
l1_ratio <- fromJSON(file.path(folder, "task.json"))$l1_ratio

modes <- if (nrow(x) > ncol(x)) c("covariance", "naive") else "naive"
settings <- c(paste0(modes[1], ", parallel folds"), modes[1], sprintf("%s, parallel folds", modes[-1]))
fit <- function(setting, x, y, folds) {
  cv.glmnet(
    x, y, lambda = alphas, foldid = folds, alpha = l1_ratio, standardize = FALSE,
    type.gaussian = sub(",.*", "", setting), parallel = grepl("parallel", setting)
  )
}

for (setting in settings) fit(setting, x[1:100, 1:10], y[1:100], rep(1:5, 20))
say(settings)
input <- file("stdin", "r")
while (length(setting <- readLines(input, 1))) {
  start <- Sys.time()
  model <- fit(setting, x, y, folds)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.numeric(coef(model, s = "lambda.min"))[-1], file.path(folder, "coefficients"))
  say(c(seconds, model$lambda.min))
}
