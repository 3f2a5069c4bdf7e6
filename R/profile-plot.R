#' Plot a profile
#'
#' Draws a timeline with a band for each rank, and the matrix of bytes sent between ranks. Where
#' calls are too brief to draw one by one, a band's height is shared out by the time that each
#' activity took.
#'
#' @param x An [rmpipp_profile].
#' @param which A character vector: `"timeline"`, `"traffic"` or both.
#' @param xlim Two numbers of seconds, or a [difftime]: where the timeline starts and ends. The
#'   default is all.
#' @param ... Not used.
#' @return `x`, invisibly.
#' @examples
#' profile <- mpi_read_profile(system.file("extdata", "profile-v1", package = "rmpipp"))
#' plot(profile)
#' plot(profile, "timeline", xlim = c(1.2, 1.4))
#' @export
plot.rmpipp_profile <- function(x, which = c("timeline", "traffic"), xlim = NULL, ...) {
  if (!is.character(which) || length(which) == 0L || !all(which %in% c("timeline", "traffic"))) {
    refuse("which", "\"timeline\", \"traffic\" or both", which)
  }
  xlim <- check_time_span(xlim, x$processes)
  settings <- graphics::par(c("mar", "mgp", "las", if (length(unique(which)) > 1L) "mfrow"))
  on.exit(graphics::par(settings))
  if (length(unique(which)) > 1L) {
    size <- graphics::par("din")
    wide <- size[[1L]] > 1.3 * size[[2L]]
    graphics::layout(matrix(1:2, nrow = if (wide) 1L else 2L), widths = c(3, 2))
  }
  graphics::par(mar = c(3.2, 3.6, 3.6, 1), mgp = c(2.1, 0.6, 0), las = 1)
  if ("timeline" %in% which) plot_timeline(x, xlim)
  if ("traffic" %in% which) plot_traffic(x$traffic)
  invisible(x)
}

check_time_span <- function(xlim, processes) {
  if (is.null(xlim)) {
    return(c(0, max(processes$start + processes$seconds, 1e-6)))
  }
  span <- as_seconds(xlim)
  if (length(span) != 2L || !all(is.finite(span)) || diff(span) <= 0) {
    refuse("xlim", "two numbers of seconds, the smaller first", xlim)
  }
  span
}

# From Okabe and Ito's palette, which the colour-blind can tell apart.
activity_colours <- c(
  computing = "#0072B2", serializing = "#CC79A7", transferring = "#009E73", waiting = "#F2C572",
  "not recorded" = "grey85", loading = "#D55E00"
)

plot_timeline <- function(profile, xlim) {
  ranks <- profile$ranks$rank
  edges <- seq(xlim[[1L]], xlim[[2L]], length.out = 601L)
  start_rank_plot(xlim, ranks, "Timeline", "seconds", "rank")
  graphics::axis(1L)
  events <- split(profile$events, factor(profile$events$rank, ranks))
  work <- profile$work
  height <- if (length(ranks) > 50L) 1 else 0.8
  for (row in seq_along(ranks)) {
    processes <- profile$processes[profile$processes$rank == ranks[[row]], ]
    own <- work[work$rank == ranks[[row]], ]
    shares <- activity_shares(events[[row]], processes, edges, own[own$activity == "loading", ])
    draw_band(shares, edges, row + height / 2, height)
    draw_elements(own[own$count == 1 & own$seconds > diff(xlim) / 100, ], row, height)
  }
  is_stopped <- any(!is.na(profile$processes$timeline_stopped))
  shown <- activity_colours[c(rep(TRUE, 4L), is_stopped, "loading" %in% work$activity)]
  legend_above(names(shown), shown)
}

# The share of each slice of time, between `edges`, that the intervals cover.
covered_share <- function(starts, ends, edges) {
  time_since <- function(moments) {
    moments <- sort(moments)
    passed <- findInterval(edges, moments)
    passed * edges - c(0, cumsum(moments))[passed + 1L]
  }
  diff(time_since(starts) - time_since(ends)) / diff(edges)
}

# A row for each slice and a column for each of activity_colours. A call waits before it transfers.
activity_shares <- function(events, processes, edges, loads = NULL) {
  serial <- events$activity == "serializing"
  moving <- events$start + events$waiting
  end <- events$start + events$seconds
  last <- processes$start + processes$seconds
  stopped <- !is.na(processes$timeline_stopped)
  shares <- cbind(
    covered_share(events$start[serial], end[serial], edges),
    covered_share(moving[!serial], end[!serial], edges),
    covered_share(events$start, moving, edges),
    covered_share(processes$timeline_stopped[stopped], last[stopped], edges),
    covered_share(as.double(loads$start), loads$start + loads$seconds, edges)
  )
  cbind(pmax(covered_share(processes$start, last, edges) - rowSums(shares), 0), shares)
}

draw_band <- function(shares, edges, base, height) {
  steps <- rep(edges, each = 2L)[-c(1L, 2L * length(edges))]
  below <- numeric(nrow(shares))
  for (activity in seq_len(ncol(shares))) {
    above <- pmin(below + shares[, activity], 1)
    outline <- c(rep(below, each = 2L), rev(rep(above, each = 2L)))
    graphics::polygon(
      c(steps, rev(steps)), base - height * outline,
      col = activity_colours[[activity]], border = NA
    )
    below <- above
  }
}

# Marks where each begins, and gives its number where that fits.
draw_elements <- function(elements, row, height) {
  if (NROW(elements) == 0L) {
    return()
  }
  starts <- elements$start
  graphics::segments(starts, row - height / 2, starts, row + height / 2, col = "white", lwd = 0.5)
  labels <- sprintf("%.0f", elements$first)
  fits <- graphics::strwidth(labels, cex = 0.7) < elements$seconds &
    abs(graphics::strheight("8", cex = 0.7)) < height
  labels[!fits] <- ""
  graphics::text(starts + elements$seconds / 2, row, labels, col = "white", cex = 0.7)
}

plot_traffic <- function(traffic) {
  ranks <- as.integer(rownames(traffic))
  size <- length(ranks)
  start_rank_plot(c(0.5, size + 0.5), ranks, "Bytes sent", "to rank", "from rank")
  rank_axis(1L, ranks)
  # A scale of powers of ten, since commands and data differ by many of them.
  powers <- ceiling(log10(max(traffic, 10))) - 4:0
  powers <- powers[powers >= 0]
  colours <- grDevices::hcl.colors(length(powers) + 1L, "Blues", rev = TRUE)[-1L]
  level <- findInterval(traffic, 10^powers[-length(powers)], left.open = TRUE) + 1L
  cells <- matrix(ifelse(traffic > 0, colours[level], "white"), size)
  if (size > 64L) {
    graphics::rasterImage(cells, 0.5, size + 0.5, size + 0.5, 0.5, interpolate = FALSE)
  } else {
    to <- col(cells)
    from <- row(cells)
    graphics::rect(to - 0.5, from - 0.5, to + 0.5, from + 0.5, col = cells, border = "grey90")
  }
  graphics::box(col = "grey60")
  if (graphics::strwidth("88.8 MB", cex = 0.75) < 1 && graphics::strheight("8") < 1) {
    graphics::text(
      col(cells), row(cells), ifelse(traffic > 0, format_size(traffic), ""),
      cex = 0.75, col = ifelse(level > length(colours) / 2, "white", "black")
    )
  } else {
    legend_above(paste0(c("to ", character(length(powers) - 1L)), format_size(10^powers)), colours)
  }
}

# Rank 0 is at the top.
start_rank_plot <- function(xlim, ranks, title, xlab, ylab) {
  graphics::plot.new()
  graphics::plot.window(xlim, c(length(ranks) + 0.5, 0.5), xaxs = "i", yaxs = "i")
  graphics::title(title, line = 2, adj = 0)
  graphics::title(xlab = xlab, ylab = ylab)
  rank_axis(2L, ranks)
}

rank_axis <- function(side, ranks) {
  at <- if (length(ranks) > 16L) which(ranks %in% pretty(ranks)) else seq_along(ranks)
  graphics::axis(side, at, ranks[at], tick = FALSE)
}

legend_above <- function(labels, colours) {
  corner <- graphics::par("usr")
  draw <- function(cex, plot) {
    graphics::legend(
      corner[[1L]], corner[[4L]], labels,
      fill = colours, border = NA, horiz = TRUE, bty = "n", yjust = 0, xpd = NA, cex = cex,
      x.intersp = 0.4, text.width = NA, plot = plot
    )
  }
  draw(min(0.85, diff(corner[1:2]) / draw(1, plot = FALSE)$rect$w), plot = TRUE)
}
