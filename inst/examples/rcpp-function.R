# Your own C++ in a map: how long is the longest run of heads in a million tosses?
#
#   rmpipp run rcpp-function.R
library(rmpipp)

# Only the master compiles. The library travels with the function.
Rcpp::cppFunction("
  int longest_run(int tosses, double chance) {
    int longest = 0;
    for (int i = 0, run = 0; i < tosses; ++i) {
      run = R::runif(0, 1) < chance ? run + 1 : 0;
      longest = std::max(longest, run);
    }
    return longest;
  }
")

runs <- unlist(mpi_map(1:100, function(i) longest_run(1e6, 0.5), .seed = 1))
print(table(runs))
