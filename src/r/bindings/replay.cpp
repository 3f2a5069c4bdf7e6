// What mpi_replay() cannot do in R, whose gzfile() hands out damaged data without a word.
#include <zlib.h>

#include <Rcpp/Lightest>
#include <array>

// [[Rcpp::export(rng = false)]]
bool cpp_is_whole_gzip(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rb");
  if (file == nullptr) return false;
  const bool is_compressed = gzdirect(file) == 0;
  std::array<char, 1 << 16> piece{};
  int count = 0;
  while (is_compressed && (count = gzread(file, piece.data(), piece.size())) > 0) {
  }
  return gzclose_r(file) == Z_OK && is_compressed && count == 0;
}
