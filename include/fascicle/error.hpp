#pragma once

#include <stdexcept>

namespace fascicle {

/// What the library throws for bad input, a missing device or too little memory.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An Error in the options or sizes themselves, which no other file, data or machine would mend.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace fascicle
