# Prints the CPU seconds that mgcv's bam takes: bam.R FILE FORMULA
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
invisible(bam(y ~ s(x), data = data.frame(x = 1:99, y = sin(1:99)), discrete = TRUE))
times <- system.time(bam(as.formula(arguments[2]), data = rows, discrete = TRUE))
cat(times[["user.self"]] + times[["sys.self"]])
