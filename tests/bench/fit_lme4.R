# Prints the CPU seconds and the log-likelihood of lme4's maximum-likelihood fit of a stream,
# with a full covariance between tasks.  Usage: Rscript fit_lme4.R STREAM.csv
suppressMessages(library(lme4))
rows <- read.csv(commandArgs(trailingOnly = TRUE))
terms <- paste(names(rows)[-(1:2)], collapse = " + ")
model <- as.formula(sprintf("y ~ %s + (%s | task)", terms, terms))
seconds <- system.time(fit <- suppressMessages(lmer(model, rows, REML = FALSE)))
cat(sum(seconds[c("user.self", "sys.self")]), format(as.numeric(logLik(fit)), digits = 12), "\n")
