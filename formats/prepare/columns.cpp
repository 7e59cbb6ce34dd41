// Columns are found by name where both the model and the table have names, and otherwise by position.
#include "formats/prepare/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

using Indices = std::vector<std::size_t>;

Indices without(Indices all, const Indices& some) {
  const std::set<std::size_t> dropped(some.begin(), some.end());
  std::erase_if(all, [&](std::size_t column) { return dropped.contains(column); });
  return all;
}

class Selector {
 public:
  Selector(Table& table, const DataOptions& options)
      : table_(table), options_(options), lags_(std::max<std::size_t>(options.columns.lags, 1)) {
    for (std::size_t column = 0; column < table.names.size(); ++column) {
      by_name_.emplace(caseless(table.names[column]), column);
    }
    if (options.widths.inputs % lags_ != 0) {
      table.file.fail(fmt::format("the model's {} cannot hold {} rows; give it a multiple, or _",
                                  counted(options.widths.inputs, "input"), lags_));
    }
    Indices all(table.width);
    std::iota(all.begin(), all.end(), 0);
    kept_ = without(all, find(options.ignore));
  }

  Selection select() {
    const Columns& saved = options_.columns;
    const bool by_number = !saved.inputs.empty() && saved.inputs[0].starts_with(numbered_column);
    const bool by_name =
        !saved.inputs.empty() && (!table_.names.empty() || (by_number && kept_.size() > inputs_per_row()));
    Selection chosen{.targets = find(options_.targets), .columns = saved};
    if (chosen.targets.empty() && !(by_name && options_.inputs_only)) {
      chosen.targets = by_name && !saved.targets.empty() ? find(saved.targets) : last_columns();
    }
    if (options_.classes && chosen.targets.size() > 1) {
      table_.file.fail(fmt::format("classes come from one target column, but there are {}", chosen.targets.size()));
    }
    chosen.classes = chosen.targets.size() == 1 && holds_classes(chosen.targets[0]);
    chosen.inputs = by_name ? find(saved.inputs) : unnamed_inputs(chosen);
    check_inputs(chosen);
    const bool picked = !options_.targets.empty() || !options_.ignore.empty();
    if (!table_.names.empty() || (picked && saved.inputs.empty())) {
      chosen.columns.inputs = names_of(chosen.inputs);
      if (!options_.inputs_only) chosen.columns.targets = names_of(chosen.targets);
    } else if (!saved.inputs.empty() && !by_name && !table_.by_position) {
      table_.declared.remarks.push_back(fmt::format("{} has no header, so its inputs are taken to be {}",
                                                    table_.file.name(), quote_all(saved.inputs)));
    }
    if (options_.inputs_only && options_.targets.empty() && table_.declared.widths.inputs == 0 && !by_name &&
        !chosen.targets.empty()) {
      table_.declared.remarks.push_back(
          fmt::format("the model has no input for the last {}",
                      chosen.targets.size() == 1 ? "column, which is left out" : "columns, which are left out"));
    }
    if (options_.inputs_only) chosen.targets.clear();
    return chosen;
  }

 private:
  [[nodiscard]] std::size_t inputs_per_row() const { return options_.widths.inputs / lags_; }

  // The very name, or else the only one like it in another letter case, or else a number from 1.
  [[nodiscard]] std::size_t find(const std::string& name) const {
    Indices exact;
    Indices alike;
    for (auto [match, end] = by_name_.equal_range(caseless(name)); match != end; ++match) {
      (table_.names[match->second] == name ? exact : alike).push_back(match->second);
    }
    const Indices& found = exact.empty() ? alike : exact;
    if (found.size() > 1)
      table_.file.fail(fmt::format("has {} columns named {}; rename them", found.size(), quote(name)));
    if (found.size() == 1) return found[0];
    const std::size_t number =
        to_count(name.substr(name.starts_with(numbered_column) ? numbered_column.size() : 0)).value_or(0);
    if (number >= 1 && number <= table_.width) return number - 1;
    table_.file.fail(
        table_.names.empty()
            ? fmt::format("has no header to find {} in; give a number from 1 to {}", quote(name), table_.width)
            : fmt::format("has no column {}; its columns are {}", quote(name), quote_all(table_.names)));
  }

  [[nodiscard]] Indices find(const std::vector<std::string>& names) const {
    Indices found;
    for (const std::string& name : names) found.push_back(find(name));
    return found;
  }

  [[nodiscard]] std::vector<std::string> names_of(const Indices& columns) const {
    std::vector<std::string> names;
    for (const std::size_t column : columns) {
      const std::string& name = names.emplace_back(
          table_.names.empty() ? fmt::format("{}{}", numbered_column, column + 1) : table_.names[column]);
      if (name.empty()) {
        table_.file.fail(
            fmt::format("column {0} has no name; name it or, if it numbers the rows, give --ignore {0}", column + 1));
      }
      std::ignore = find(name);  // a model could not tell two of a name apart later
    }
    return names;
  }

  [[nodiscard]] bool holds_classes(std::size_t column) const {
    return options_.classes || !options_.columns.classes.empty() || table_.is_text(column);
  }

  [[nodiscard]] std::size_t target_count() const {
    const std::size_t inputs = inputs_per_row();
    const std::size_t outputs = options_.widths.outputs;
    if (table_.declared.widths.inputs > 0) return table_.declared.widths.outputs;
    if (options_.inputs_only && (inputs == 0 ? !table_.is_text(kept_.back()) : kept_.size() <= inputs)) return 0;
    const bool fits = inputs > 0 && kept_.size() == inputs + outputs;
    if (outputs > 0 && (fits || !holds_classes(kept_.back()))) return outputs;
    if (options_.inputs_only) return 1;  // a model with no targets passes over a label, and no more
    return inputs > 0 && kept_.size() > inputs && !holds_classes(kept_.back()) ? kept_.size() - inputs : 1;
  }

  [[nodiscard]] Indices last_columns() const {
    if (kept_.empty()) table_.file.fail("all of its columns are ignored");
    return {kept_.end() - std::ptrdiff_t(std::min(target_count(), kept_.size())), kept_.end()};
  }

  // A forecast also reads the past of what it predicts, unless the model has no inputs for that.
  [[nodiscard]] Indices unnamed_inputs(Selection& chosen) const {
    Indices others = without(kept_, chosen.targets);
    if (chosen.classes || chosen.targets.empty()) return others;
    std::size_t& horizon = chosen.columns.horizon;
    if (horizon == 0 && chosen.columns.lags > 0 && (others.empty() || kept_.size() == inputs_per_row())) horizon = 1;
    return horizon == 0 || (!others.empty() && others.size() == inputs_per_row()) ? others : kept_;
  }

  void check_inputs(const Selection& chosen) const {
    const auto [inputs, outputs] = options_.widths;
    if (!chosen.inputs.empty() && (inputs == 0 || chosen.inputs.size() == inputs_per_row())) return;
    std::string has = counted(kept_.size(), "column");
    if (table_.declared.widths.inputs > 0 || !options_.targets.empty()) {
      has = fmt::format("{} and {}", counted(chosen.inputs.size(), "input"), counted(chosen.targets.size(), "target"));
    } else if (!table_.names.empty()) {
      has += fmt::format(" ({})", quote_all(names_of(kept_)));
    }
    if (inputs == 0) table_.file.fail(fmt::format("has {}, which leaves no inputs; for a series, give --lags", has));
    const bool one_over = kept_.size() == inputs_per_row() + 1 && !options_.inputs_only;
    table_.file.fail(fmt::format("has {}, but the model has {}{}{}; {}", has, counted(inputs_per_row(), "input"),
                                 lags_ > 1 ? fmt::format(" in each of {} rows", lags_) : "",
                                 outputs > 0 ? " and " + counted(outputs, "output") : "",
                                 one_over ? "if the last column is a class, give --classes"
                                          : "change the model's sizes, or pick columns with --ignore and --target"));
  }

  Table& table_;
  const DataOptions& options_;
  std::size_t lags_;
  std::unordered_multimap<std::wstring, std::size_t> by_name_;
  Indices kept_;
};

}  // namespace

Selection select_columns(Table& table, const DataOptions& options) { return Selector(table, options).select(); }

}  // namespace fascicle::formats
