#include "tests/support/samples.hpp"

#include <map>

namespace fascicle::test {

std::string_view stored_sample(const std::string& name) {
  using namespace std::string_view_literals;
  static const std::map<std::string, std::string_view> samples{
#include "samples.inc"
  };
  return samples.at(name);
}

}  // namespace fascicle::test
