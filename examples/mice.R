# R's mice on the open benchmark. The pipeline runs it once per split: Rscript mice.R INPUT OUTPUT SEED
# It learns from the training rows alone, and fills each gap with the mean or the mode of five imputations.
# The first of those is its draw.
arguments <- commandArgs(trailingOnly = TRUE)
read_part <- function(part) {
  read.csv(file.path(arguments[1], paste0(part, ".csv")), colClasses = "character", na.strings = "",
           check.names = FALSE, blank.lines.skip = FALSE, encoding = "UTF-8")
}
train <- read_part("train")
cells <- rbind(train, read_part("test"))
is_test <- seq_len(nrow(cells)) > nrow(train)

data <- type.convert(cells, as.is = FALSE, na.strings = character())
data[] <- lapply(data, function(column) if (is.logical(column)) factor(column) else column)
names(data) <- paste0("x", seq_along(data))
labels <- vapply(data, nlevels, 0)
modelled <- labels != 1 & labels <= 50  # one label needs no model, and mice's multinomial one takes 50
# Predictive mean matching for numbers and trees for labels: both fill only with values that occur.
imputed <- mice::mice(data[modelled], m = 5, ignore = is_test, seed = as.integer(arguments[3]), printFlag = FALSE,
                      defaultMethod = c("pmm", "cart", "cart", "cart"))

best_guess <- function(values) {
  if (is.numeric(values)) as.character(mean(values)) else names(which.max(table(values)))
}
drawn <- cells
for (place in which(colSums(is.na(data)) > 0)) {
  gaps <- is.na(data[[place]])
  draws <- imputed$imp[[names(data)[place]]]
  seen <- data[[place]][!gaps & !is_test]
  if (!is.null(draws) && !anyNA(draws)) {
    cells[gaps, place] <- apply(as.matrix(draws), 1, best_guess)
    drawn[gaps, place] <- as.character(draws[[1]])
  } else if (length(seen)) {  # mice skips a column that is constant, or a copy of another
    cells[gaps, place] <- drawn[gaps, place] <- best_guess(seen)
  }
}
parts <- list(train = cells[!is_test, , drop = FALSE], test = cells[is_test, , drop = FALSE],
              draw = drawn[is_test, , drop = FALSE])
for (part in names(parts)) {
  write.csv(parts[[part]], file.path(arguments[2], paste0(part, ".csv")), row.names = FALSE, na = "")
}
