# A database connection on each slave: one regression for each month of a table.
#
#   rmpipp run database.R
library(rmpipp)

# The file has to be where all hosts see it.
path <- tempfile("air", getwd(), ".sqlite")
writer <- DBI::dbConnect(RSQLite::SQLite(), path)
DBI::dbWriteTable(writer, "air", airquality)
DBI::dbDisconnect(writer)

# A connection cannot travel, so each slave opens its own, and opens it again after a restart.
mpi.spawn.Rslaves(quiet = TRUE)
mpi.bcast.Robj2slave(path)
mpi_setup(db <- DBI::dbConnect(RSQLite::SQLite(), path, flags = RSQLite::SQLITE_RO))

slopes <- mpi_map(c(May = 5, June = 6, July = 7), function(month) {
  days <- DBI::dbGetQuery(db, "SELECT Ozone, Temp FROM air WHERE Month = ?", params = list(month))
  coef(lm(Ozone ~ Temp, days))[["Temp"]]
})
print(round(unlist(slopes), 3))

invisible(mpi.close.Rslaves())
unlink(path)
