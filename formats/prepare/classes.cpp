#include "formats/prepare/classes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fascicle/error.hpp"
#include "formats/text.hpp"

namespace fascicle::formats {
namespace {

// Past 2^24 a float no longer tells whole numbers apart.
std::string key_of(const std::string& label) {
  const std::optional<float> number = to_number(label);
  return number && std::abs(*number) < 0x1p24F ? fmt::to_string(*number + 0) : label;
}

}  // namespace

Classes::Classes(const std::vector<std::string>& known, bool any_label)
    : collecting_(known.empty()), any_label_(any_label) {
  for (const std::string& label : known) add(label);
}

void Classes::add(const std::string& label) {
  by_key_.emplace(key_of(label), names_.size());
  by_lower_case_.emplace(lower_case(label), names_.size());
  names_.push_back(label);
}

std::size_t Classes::of(Table& table, std::size_t column) {
  const std::string label = table.text(column);
  if (const auto found = by_key_.find(key_of(label)); found != by_key_.end()) return found->second;
  const auto [alike, end] = by_lower_case_.equal_range(lower_case(label));
  if (!collecting_) {
    if (std::distance(alike, end) == 1) return alike->second;
    table.fail(column, fmt::format("the model has no class {}; it has {}", quote(label), quote_all(names_)));
  }
  if (names_.empty()) first_place_ = table.place(column);
  if (!any_label_ && !table.is_text(column)) {
    throw Error(fmt::format("{}: {} is not a number, though later targets are, such as {}; mend it, or give --classes",
                            first_place_, quote(names_[0]), quote(label)));
  }
  if (!any_label_ && alike != end) {
    table.fail(column,
               fmt::format("{} and {} differ only in letter case; spell them alike, or give --classes to keep both",
                           quote(label), quote(names_[alike->second])));
  }
  add(label);
  return names_.size() - 1;
}

void Classes::finish(std::span<float> classes, const InputFile& file) {
  if (names_.size() < 2) file.fail(fmt::format("has only the class {}, but it takes two", quote_all(names_)));
  std::vector<std::string> sorted = names_;
  std::ranges::sort(sorted);
  std::vector<float> renumbered;
  renumbered.reserve(names_.size());
  for (const std::string& name : names_)
    renumbered.push_back(float(std::ranges::lower_bound(sorted, name) - sorted.begin()));
  for (float& index : classes) index = renumbered[std::size_t(index)];
  *this = Classes(sorted, any_label_);
}

}  // namespace fascicle::formats
