#include "formats/prepare/column_names.hpp"

#include <fmt/format.h>

#include "formats/io/text.hpp"

namespace fascicle::formats {

ColumnNames::ColumnNames(const Table& table) : table_(table) {
  for (std::size_t column = 0; column < table.names.size(); ++column) {
    by_name_.emplace(caseless(table.names[column]), column);
  }
}

std::size_t ColumnNames::find(const std::string& name) const {
  std::vector<std::size_t> exact;
  std::vector<std::size_t> alike;
  for (auto [match, end] = by_name_.equal_range(caseless(name)); match != end; ++match) {
    (table_.names[match->second] == name ? exact : alike).push_back(match->second);
  }
  const std::vector<std::size_t>& found = exact.empty() ? alike : exact;
  if (found.size() > 1) {
    table_.file.fail(fmt::format("has {} columns named {}; rename them", found.size(), quote(name)));
  }
  if (found.size() == 1) return found[0];
  const std::size_t number =
      to_count(name.substr(name.starts_with(numbered_column) ? numbered_column.size() : 0)).value_or(0);
  if (number >= 1 && number <= table_.width) return number - 1;
  table_.file.fail(
      table_.names.empty()
          ? fmt::format("has no header to find {} in; give a number from 1 to {}", quote(name), table_.width)
          : fmt::format("has no column {}; its columns are {}", quote(name), quote_all(table_.names)));
}

std::vector<std::size_t> ColumnNames::find(const std::vector<std::string>& names) const {
  std::vector<std::size_t> found;
  for (const std::string& name : names) found.push_back(find(name));
  return found;
}

std::vector<std::string> ColumnNames::of(const std::vector<std::size_t>& columns) const {
  std::vector<std::string> names;
  for (const std::size_t column : columns) {
    const std::string& name = names.emplace_back(table_.names.empty() ? fmt::format("{}{}", numbered_column, column + 1)
                                                                      : table_.names[column]);
    if (name.empty()) {
      table_.file.fail(fmt::format("column {0} has no name; name it, or give --ignore {0}", column + 1));
    }
    std::ignore = find(name);  // a model could not tell two of a name apart later
  }
  return names;
}

std::vector<std::size_t> picked_targets(const Table& targets, const DataOptions& options) {
  if (!options.targets.empty()) return ColumnNames(targets).find(options.targets);
  const std::vector<std::string>& saved = options.columns.targets;
  const bool findable =
      are_numbered(saved) ? targets.width > saved.size() : !targets.names.empty() && targets.width > 1;
  return findable ? ColumnNames(targets).find(saved) : std::vector<std::size_t>();
}

}  // namespace fascicle::formats
