# quantreg's interior-point methods for the median: `Rscript with_quantreg.R FOLDER`.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "protocol.R"))
suppressMessages(library(quantreg))

x <- cbind(1, x)
serve(c("pfn", "fn"), function(setting, rows, columns) {
  model <- if (is.null(rows)) rq.fit(x, y, method = setting) else rq.fit(x[rows, columns], y[rows], method = "fn")
  list(coefficients = as.numeric(model$coefficients)[-1], alpha = 0)
})
