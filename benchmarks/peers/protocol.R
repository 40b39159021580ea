# The line protocol of worker.py, for the peers in R.
suppressMessages(library(jsonlite))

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
x <- if (file.exists(file.path(folder, "x"))) matrix(doubles("x"), length(y)) else {
  Matrix::sparseMatrix(doubles("indices"), p = doubles("indptr"), x = doubles("data"), index1 = FALSE)
}
folds <- doubles("folds") + 1
alphas <- doubles("alphas")
task <- fromJSON(file.path(folder, "task.json"))

# `fit(setting, rows, columns)` gives the coefficients and their alpha. NULL stands for all.
serve <- function(settings, fit) {
  for (setting in settings) fit(setting, 1:min(400, length(y)), 1:10)
  say(settings)
  input <- file("stdin", "r")
  while (length(setting <- readLines(input, 1))) {
    start <- Sys.time()
    answer <- fit(setting, NULL, NULL)
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    writeBin(answer$coefficients, file.path(folder, "coefficients"))
    say(c(seconds, answer$alpha))
  }
}
