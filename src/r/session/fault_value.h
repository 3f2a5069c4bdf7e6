// Faults, status and notices as the R values that R/faults.R takes. The results are unprotected.
#pragma once

#include <Rinternals.h>

#include <vector>

#include "protocol/request.h"

namespace rmpipp {

// list(kind, headline, details, ranks, status, log, deaths); `status` and `deaths` are data frames.
SEXP fault_to_r(const Fault& fault);

// The data frame of mpi_status().
SEXP status_to_r(const std::vector<StatusRow>& rows);

// A list of list(kind, rank, call, message, traceback).
SEXP notices_to_r(const std::vector<Notice>& notices);

}  // namespace rmpipp
