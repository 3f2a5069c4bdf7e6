# Holds src/ to the order in tools/layers.txt, and each type to a name of its own. Prints one line
# a finding, and fails if there is any.
rows <- strsplit(grep("^[^#]", trimws(readLines("tools/layers.txt")), value = TRUE), "[ \t]+")
level <- stats::setNames(rep(seq_along(rows), lengths(rows)), unlist(rows))
allows <- function(mark, folder) vapply(rows[level[folder]], function(row) mark %in% row, NA)

files <- list.files("src", "[.](h|hpp|c|cc|cpp)$", recursive = TRUE)
files <- files[files != "RcppExports.cpp" & !startsWith(files, "bundles/")]
text <- lapply(file.path("src", files), readLines)
code <- data.frame(
  file = rep(files, lengths(text)), line = sequence(lengths(text)), text = unlist(text)
)

# The lines that match, with what the pattern's one group has caught as `name`.
lines_with <- function(pattern) {
  found <- code[grepl(pattern, code$text, perl = TRUE), ]
  found$name <- sub(paste0(pattern, ".*"), "\\1", found$text, perl = TRUE)
  found
}

complain <- function(lines, problem) {
  sprintf("src/%s:%d: %s %s", lines$file, lines$line, lines$name, problem)
}

includes <- lines_with('^\\s*#\\s*include\\s*["<]([^">]+)')
from <- dirname(includes$file)
to <- dirname(includes$name)
is_ours <- includes$name %in% files
is_upward <- is_ours & from != to & level[to] >= level[from]

# True for the includes that lead to a header like `pattern`, be it through others.
leads_to <- function(pattern) {
  found <- !is_ours & grepl(pattern, includes$name)
  repeat {
    more <- found | includes$name %in% includes$file[found]
    if (identical(more, found)) break
    found <- more
  }
  found
}
has_mpi <- leads_to("(^|/)mpi(-ext)?[.]h$")
has_r <- leads_to("^(R[A-Za-z_]*([./]|$)|rmpipp[.]h)")

types <- lines_with(paste0(
  "^\\s*(?:template <.*> )?(?:class|struct|union|enum(?: class)?) (?:alignas\\(.*\\) )?",
  "(?:\\w+::)*(\\w+)(?: final)? (?:\\{|:(?!.*[^}];$))" # not a mere declaration
))
is_shared <- types$name %in% types$name[duplicated(types$name)]

findings <- c(
  sprintf("src/%s: is not in tools/layers.txt", setdiff(dirname(files), names(level))),
  complain(includes[!is_ours & grepl('include\\s*"', includes$text), ], "is no path from src/"),
  complain(includes[which(is_upward), ], "is not from a lower layer; see tools/layers.txt"),
  complain(includes[has_mpi & !allows("+mpi", from), ], "brings in mpi.h; use mpi/comm.h"),
  complain(includes[has_r & !allows("+R", from), ], "brings in R, which only src/r/ may use"),
  complain(types[is_shared, ], "is the name of another type too")
)
writeLines(findings)
quit(status = length(findings) > 0)
