#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/array.hpp"
#include "fascicle/files.hpp"
#include "fascicle/network.hpp"
#include "fascicle/train.hpp"

namespace fascicle {

/// Samples in the user's units. A class is a one-hot row of targets or, with one output, 0 or 1.
struct Data {
  Widths widths;
  std::vector<float> inputs{};
  std::vector<float> targets{};
  std::optional<Patches> patches{};  ///< if so, `inputs` holds whole images, and the samples are their patches
  std::vector<float> weights{};      ///< empty, or one for each sample

  [[nodiscard]] std::size_t rows() const { return inputs.empty() ? 0 : input_view().shape[0]; }
  [[nodiscard]] View input_view() const {
    if (patches) return patches_of(inputs, *patches);
    return {inputs.data(), {inputs.empty() ? 0 : inputs.size() / widths.inputs, widths.inputs}};
  }
  [[nodiscard]] View target_view() const { return {targets.data(), {rows(), widths.outputs}}; }
};

struct DataOptions {
  std::string format{};  ///< csv, tsv, fann, samples, fld, npy, npz, idx or image; by default the extension's
  bool header = false;   ///< the first line names the columns, even with numbers
  std::vector<std::string> targets{};  ///< names, or numbers from 1; by default the last columns
  std::vector<std::string> ignore{};
  bool classes = false;                   ///< every distinct target is a class, numbers too
  bool inputs_only = false;               ///< the targets may be missing, and are not read
  Widths widths{};                        ///< the model's
  Columns columns{};                      ///< the model's, or the lags, horizon and patch for a new one
  std::filesystem::path target_file{};    ///< the targets, if they have a file of their own
  std::vector<std::string> categories{};  ///< inputs whose every distinct value is a category, numbers too
  /// Learns the encoding from all rows, even if `widths` has the inputs. See DataReader.
  bool learn_encoding = false;
  std::string weight{};  ///< the column of a table that holds each sample's weight, and is no input
};

/// A column of a table in memory. It has `numbers`, with NaN for a missing one, or `words`, which are read as the cells
/// of a CSV file are. If it has both, each number is an index into `words`.
struct FrameColumn {
  std::string name;
  std::vector<float> numbers{};
  std::vector<std::string> words{};
};

/// A table in memory, such as a DataFrame. If no column has a name, it is a table with no header.
struct Frame {
  std::vector<FrameColumn> columns;
};

/// What a data file turned out to hold.
struct DataInfo {
  Widths widths;
  Columns columns;                  ///< for a model to remember
  bool table = false;               ///< CSV, TSV, an array or a frame: in any units, and not made for a network
  std::vector<std::size_t> latest;  ///< in a forecast, the input that holds each target's latest known value
  std::optional<std::array<double, 3>> shares;  ///< the file's own split, and its own scaling
  std::vector<Scale> input_scaling;
  std::vector<Scale> output_scaling;
  std::optional<std::array<std::size_t, 3>> image;  ///< the rows, columns and channels, if it holds images
  std::vector<std::string> remarks;                 ///< what the user should know; the last read may add some
};

/// Reads a data file, plain or gzipped, some rows at a time. "-" is standard input.
///
/// A table is encoded as `options.columns` says. If that names no inputs and `options.widths` leaves their number open,
/// the encoding is learnt from the table, and `info().columns` has it for the model to remember. That takes all rows
/// into memory, unless the first million cells are all numbers and `options.learn_encoding` is not set.
class DataReader {
 public:
  /// If the targets are classes that `options` does not list, this reads the whole file to find them.
  explicit DataReader(const std::filesystem::path& file, const DataOptions& options = {});
  /// With `inputs_only` and no model, every column is an input.
  explicit DataReader(Frame frame, const DataOptions& options = {});
  DataReader(DataReader&&) noexcept;
  DataReader& operator=(DataReader&&) noexcept;
  ~DataReader();

  [[nodiscard]] const DataInfo& info() const;
  /// The next samples: fewer than `most` only at the end.
  [[nodiscard]] Data read(std::size_t most = all_samples);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// Writes [rows, columns, channels] from 0 to 1, with one channel or three, as PNG.
void write_image(const std::filesystem::path& file, View pixels);

/// The training, validation and test parts, each in the data's order. With a seed their rows are drawn at random, and
/// from each class in proportion; without, the parts follow one another.
[[nodiscard]] std::array<Data, 3> split(const Data& data, std::array<double, 3> shares,
                                        std::optional<std::uint64_t> seed);

/// What each input becomes: -1 to 1; mean 0 and deviation 1; or that after a logarithm. A constant one becomes 0.
/// The last two leave the indicators of the network's encoding as 0 and 1.
enum class Scaling : std::uint8_t { range, standard, log };

/// Sets the network's input scaling, and the scaling of those outputs that could not reach their targets.
void fit_scaling(Network& network, const Data& data, Scaling scaling);

/// The same samples in their order, less those of the commoner of two classes that are dropped at random until the
/// rarer one has at least this share.
[[nodiscard]] Data rebalanced(const Data& data, double share, std::uint64_t seed);

}  // namespace fascicle
