// The numbers of pairs, inputs and outputs, then each pair's inputs and outputs; any white space separates.
#include <fmt/format.h>

#include "formats/data/table.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

class FannData final : public Table {
 public:
  explicit FannData(InputFile opened) : Table(std::move(opened)), words_(file) {
    if (!words_.next()) file.fail("is empty");
    const std::optional<std::size_t> pairs = to_count(words_.word());
    if (!pairs) {
      file.fail(words_.line(),
                fmt::format("FANN data begins with its numbers of pairs, inputs and outputs, but this begins "
                            "with {}; if it is a table, give --format csv",
                            quote(words_.word())));
    }
    pairs_ = *pairs;
    pairs_line_ = words_.line();
    declared.widths = read_widths(words_, file);
    width = declared.widths.inputs + declared.widths.outputs;
  }

  bool next() override {
    line_ = words_.next_numbers(width, values_);
    if (values_.size() == width && found_ < pairs_) {
      ++found_;
      return true;
    }
    for (; values_.size() == width; ++found_) words_.next_numbers(width, values_);
    if (found_ != pairs_ || !values_.empty()) {
      file.fail(pairs_line_,
                fmt::format("declares {} of {} and {}, but the file has {}{}", counted(pairs_, "pair"),
                            counted(declared.widths.inputs, "input"), counted(declared.widths.outputs, "output"),
                            found_, values_.empty() ? "" : " and " + counted(values_.size(), "more number")));
    }
    return false;
  }

 private:
  Words words_;
  std::size_t pairs_ = 0;
  std::size_t pairs_line_ = 0;
  std::size_t found_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_fann_data(InputFile file) { return std::make_unique<FannData>(std::move(file)); }

}  // namespace fascicle::formats
