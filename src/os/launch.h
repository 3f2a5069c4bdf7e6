#pragma once

#include <string>
#include <vector>

#include "base/archive.h"

namespace rmpipp {

struct Setting {
  std::string key;
  std::string value;
  RMPIPP_FIELDS(key, value)
};

// How to start a slave's R.
struct Launch {
  std::vector<std::string> command;
  std::vector<Setting> environment;
  std::string directory;
  std::string report_directory;
  std::string log_prefix;  // a log is this, the rank and ".log"; empty for no log
  RMPIPP_FIELDS(command, environment, directory, report_directory, log_prefix)
};

}  // namespace rmpipp
