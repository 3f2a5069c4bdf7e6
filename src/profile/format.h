// A profile as text: a header, the log and the balance. ?mpi_read_profile describes the lines, and
// R/profile-parse.R reads them.
#pragma once

#include "profile/record.h"

namespace rmpipp::profile {

constexpr int kFormatVersion = 2;

enum class Progress : std::uint8_t { running, finished };

std::string format_header(const Process& process);
std::string format_log(const Process& process, const Log& log);
std::string format_balance(const Process& process, const Balance& balance, Progress progress);

}  // namespace rmpipp::profile
