#include <numeric>

#include "engine/pool/launch_code.h"
#include "units/checks.h"

namespace rmpipp::units {

TEST_CASE("a launch with any bytes travels as an argument of letters") {
  std::string every_byte(256, ' ');
  std::iota(every_byte.begin(), every_byte.end(), char{0});
  const Launch launch{{"R", "", every_byte}, {{"A B", "'$x'"}}, "/my work", "reports", "slave-"};
  const std::string argument = to_argument(launch);
  CHECK(argument.find_first_not_of("abcdefghijklmnop") == std::string::npos);
  const Launch copy = from_argument(argument);
  CHECK(copy.command == launch.command);
  CHECK(copy.environment.at(0).value == "'$x'");
  CHECK(log_path_of(copy, 12) == "slave-12.log");
  CHECK(log_path_of({}, 12).empty());
  CHECK_THROWS_AS(from_argument(argument.substr(0, argument.size() - 1)), Malformed);
}

}  // namespace rmpipp::units
