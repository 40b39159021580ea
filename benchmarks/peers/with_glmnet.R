# glmnet, behind the line protocol of worker.py: `Rscript with_glmnet.R FOLDER`.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "protocol.R"))
suppressMessages({
  library(glmnet)
  doMC::registerDoMC(parallel::detectCores())
})

family <- if (is.null(task$family)) "gaussian" else task$family
modes <- if (family != "gaussian") "defaults" else if (nrow(x) > ncol(x)) c("covariance", "naive") else "naive"
settings <- c(paste0(modes[1], ", parallel folds"), modes[1], sprintf("%s, parallel folds", modes[-1]))
if (family != "gaussian" && prod(dim(x)) > 1e6) settings <- settings[1]
if (task$kind == "ridge") settings <- "defaults"
response <- if (family == "cox") cbind(time = y, status = doubles("event")) else y
loss <- if (family == "gamma") Gamma(link = "log") else family

serve(settings, function(setting, rows, columns) {
  if (!is.null(rows)) {
    x <- x[rows, columns]
    response <- if (family == "cox") response[rows, ] else response[rows]
    folds <- rows %% 5 + 1
    alphas <- head(alphas, 5)
  }
  if (task$kind == "ridge") {
    model <- glmnet(x, response, loss, alpha = 0, lambda = alphas / nrow(x), standardize = FALSE)
    return(list(coefficients = as.numeric(model$beta), alpha = alphas))
  }
  model <- cv.glmnet(
    x, response, family = loss, lambda = alphas, foldid = folds, alpha = task$l1_ratio,
    standardize = FALSE, parallel = grepl("parallel", setting),
    type.gaussian = if (grepl("covariance", setting)) "covariance" else "naive"
  )
  by_class <- coef(model, s = "lambda.min")
  slopes <- lapply(if (is.list(by_class)) by_class else list(by_class), function(b) tail(as.numeric(b), ncol(x)))
  list(coefficients = as.numeric(unlist(slopes)), alpha = model$lambda.min)
})
