#include "formats/onnx/file/allowance.hpp"

#include <fmt/format.h>

namespace fascicle::formats::onnx {
namespace {

constexpr double mebibyte = 1 << 20;
constexpr double base_limit = 512 * mebibyte;
// A stored float is held as a double, is transposed, and is copied into a layer and then into the network.
constexpr double limit_per_stored_byte = 16;
constexpr double work_per_limit = 8;

thread_local Allowance* current_allowance = nullptr;

}  // namespace

Allowance::Allowance() : limit_(base_limit) { current_allowance = this; }

Allowance::~Allowance() { current_allowance = nullptr; }

void Allowance::grant(std::size_t stored) {
  if (current_allowance != nullptr) current_allowance->limit_ += limit_per_stored_byte * double(stored);
}

void Allowance::take(std::size_t bytes) {
  if (current_allowance == nullptr) return;
  if (current_allowance->held_ + double(bytes) > current_allowance->limit_) {
    throw TooLarge(fmt::format("its sizes need more than {:.0f} MiB to import, the limit for a file of this length",
                               current_allowance->limit_ / mebibyte));
  }
  spend(double(bytes));
  current_allowance->held_ += double(bytes);
}

void Allowance::give_back(std::size_t bytes) noexcept {
  if (current_allowance != nullptr) current_allowance->held_ -= double(bytes);
}

void Allowance::spend(double bytes) {
  if (current_allowance == nullptr) return;
  current_allowance->spent_ += bytes;
  if (current_allowance->spent_ > work_per_limit * current_allowance->limit_) {
    throw TooLarge("its sizes need more work to import than the limit for a file of this length");
  }
}

}  // namespace fascicle::formats::onnx
