#pragma once

#include <string>

#include "tests/formats/scratch.hpp"

namespace fascicle::test {

inline DataReader open(const std::string& text, const DataOptions& options = {}) {
  return DataReader(write_file("t.csv", text), options);
}

inline auto reading(const std::string& text, const DataOptions& options = {}) {
  return [=] { std::ignore = open(text, options).read(); };
}

}  // namespace fascicle::test
