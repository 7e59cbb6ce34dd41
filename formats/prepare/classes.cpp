#include "formats/prepare/classes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "fascicle/error.hpp"
#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::formats {
namespace {

std::string key_of(const std::string& label) {
  const std::optional<float> number = to_number(label);
  return number && std::abs(*number) < exact_whole_numbers ? fmt::to_string(*number + 0) : label;
}

}  // namespace

Classes::Classes(const std::vector<std::string>& known, bool any_label)
    : collecting_(known.empty()), any_label_(any_label) {
  for (const std::string& label : known) add(label);
}

void Classes::add(const std::string& label) {
  by_key_.emplace(key_of(label), names_.size());
  by_caseless_.emplace(caseless(label), names_.size());
  names_.push_back(label);
}

std::optional<std::size_t> Classes::of(Table& table, std::size_t column) {
  const std::string label = table.text(column);
  if (const auto found = by_key_.find(key_of(label)); found != by_key_.end()) return found->second;
  if (is_missing(label)) return std::nullopt;
  const auto [alike, end] = by_caseless_.equal_range(caseless(label));
  if (!collecting_) {
    if (std::distance(alike, end) == 1) return alike->second;
    table.fail(column, fmt::format("the model has no class {}; it has {}", quote(label), quote_all(names_)));
  }
  if (names_.empty()) {
    first_place_ = table.place(column);
    first_advice_ = table.advice_on_row();
  }
  if (!any_label_ && is_number(label)) {
    throw Error(
        fmt::format("{}: {} is not a number, though later targets are, such as {}; {}mend it, or give --classes",
                    first_place_, quote(names_[0]), quote(label), first_advice_));
  }
  if (!any_label_ && is_amount(label)) {
    table.fail(column, fmt::format("{} looks like an amount; write plain numbers, or give --classes", quote(label)));
  }
  if (!any_label_ && alike != end && caseless(label).size() == 1) {
    table.fail(column,
               fmt::format("{} and {} differ only in letter case; spell them alike, or give --classes to keep both",
                           quote(label), quote(names_[alike->second])));
  }
  add(label);
  return names_.size() - 1;
}

void Classes::finish(std::span<float> classes, Table& table) {
  std::vector<std::size_t> rows(names_.size());
  auto labelled = classes | std::views::filter([](float index) { return !std::isnan(index); });
  for (const float index : labelled) ++rows[std::size_t(index)];
  std::vector<std::string> spellings = names_;
  std::map<std::string, std::size_t> rows_by_name;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (!any_label_) spellings[i] = names_[commonest_spelling(i, rows)];
    if (spellings[i] != names_[i]) {
      table.declared.remarks.push_back(fmt::format("{}: {} counts as {}; --classes keeps them apart", table.file.name(),
                                                   quote(names_[i]), quote(spellings[i])));
    }
    rows_by_name[spellings[i]] += rows[i];
  }
  if (rows_by_name.size() < 2)
    table.file.fail(
        fmt::format("has only the class {}, but it takes two; if another column is the target, give --target",
                    quote(spellings[0])));

  // Their one-hot targets would take the square of the rows in memory.
  constexpr std::size_t many_classes = 1000;
  if (rows_by_name.size() > std::max(many_classes, classes.size() / 2)) {
    table.file.fail(fmt::format("has {} classes in {} rows, so its target looks like an identifier; give --target",
                                rows_by_name.size(), classes.size()));
  }

  // A typing error shows as a class of one row, or of far fewer than the others.
  const auto [rarest, commonest] =
      std::ranges::minmax_element(rows_by_name, {}, [](const auto& entry) { return entry.second; });
  if ((rarest->second == 1 ? 1 : 10 * rarest->second) < commonest->second) {
    table.declared.remarks.push_back(fmt::format("{} has {} classes; the rarest is {}, with {}", table.file.name(),
                                                 rows_by_name.size(), quote(rarest->first),
                                                 counted(rarest->second, "row")));
  }
  const auto sorted = std::views::keys(rows_by_name);
  *this = Classes({sorted.begin(), sorted.end()}, any_label_);
  std::vector<float> renumbered(spellings.size());
  std::ranges::transform(spellings, renumbered.begin(),
                         [&](const std::string& name) { return float(by_key_.at(key_of(name))); });
  for (float& index : labelled) index = renumbered[std::size_t(index)];
}

std::size_t Classes::commonest_spelling(std::size_t label, const std::vector<std::size_t>& rows) const {
  const auto [first, last] = by_caseless_.equal_range(caseless(names_[label]));
  return std::ranges::max_element(first, last, {}, [&](const auto& entry) { return rows[entry.second]; })->second;
}

}  // namespace fascicle::formats
