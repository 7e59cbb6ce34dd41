#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/data/table.hpp"

namespace fascicle::formats {

/// Gives each label of a target column its class. A number is the same class however it is written, and so is
/// a word in any letter case.
class Classes {
 public:
  /// With no `known` ones, the classes are collected, and `finish` must follow.
  /// `any_label` lets numbers mix with words, and keeps letter cases apart.
  Classes(const std::vector<std::string>& known, bool any_label);

  /// Nothing if the label is missing.
  [[nodiscard]] std::optional<std::size_t> of(Table& table, std::size_t column);
  /// Sorts the collected classes by name, and renumbers those that `of` gave out. A NaN among them stays.
  void finish(std::span<float> classes, Table& table);

  [[nodiscard]] bool collecting() const { return collecting_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  void add(const std::string& label);
  [[nodiscard]] std::size_t commonest_spelling(std::size_t label, const std::vector<std::size_t>& rows) const;

  bool collecting_;
  bool any_label_;
  std::vector<std::string> names_;
  std::map<std::string, std::size_t> by_key_;
  std::multimap<std::wstring, std::size_t> by_caseless_;
  std::string first_place_;
  std::string first_advice_;
};

}  // namespace fascicle::formats
