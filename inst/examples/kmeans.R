# k-means without a master: every rank runs this script on its own share of the rows.
#
#   rmpipp run -n 4 kmeans.R
library(rmpipp)

rank <- mpi.comm.rank(0)
places <- as.matrix(quakes[c("lat", "long")])
own <- places[seq_len(nrow(places)) %% mpi.comm.size(0) == rank, , drop = FALSE]
centres <- places[c(1, 3, 7), ]

repeat {
  distances <- apply(centres, 1, function(centre) colSums((t(own) - centre)^2))
  is_nearest <- outer(max.col(-distances, "first"), seq_len(nrow(centres)), "==")
  total <- mpi_allreduce(list(sums = crossprod(is_nearest, own), sizes = colSums(is_nearest)))
  # All ranks have the same bits, so all leave the loop in the same turn.
  if (identical(total$sums / total$sizes, centres)) break
  centres <- total$sums / total$sizes
}

if (rank == 0) print(cbind(round(centres, 4), size = total$sizes))
