#include "os/clock.h"
#include "r/profiler/hooks.h"
#include "r/profiler/recordings.h"

using namespace rmpipp;

// [[Rcpp::export(rng = false)]]
void cpp_profile_start(int rank, bool is_slave) {
  profile::start_block(rank, is_slave ? profile::Role::slave : profile::Role::rank);
}

// [[Rcpp::export(rng = false)]]
void cpp_profile_restart() { profile::restart_block(); }

// [[Rcpp::export(rng = false)]]
std::string cpp_profile_stop() { return profile::stop_block(); }

// [[Rcpp::export(rng = false)]]
void cpp_profile_flush() { profile::flush_file(); }

// [[Rcpp::export(rng = false)]]
void cpp_profile_loading(double began) {
  profile::record_chore(0, 0, began, monotonic_now() - began);
}
