#pragma once

#include <stdexcept>

namespace fascicle {

/// What the library throws for bad input, a missing device or too little memory.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fascicle
