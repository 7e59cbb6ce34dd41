// The lines of the `.ann` language, which its networks, files of faults and the faults of JSON share.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/files.hpp"
#include "formats/io/input_file.hpp"

namespace fascicle::formats::ann {

/// Names the version. It is a comment, since other readers of the language know no such line.
inline constexpr std::string_view version_comment = "# fascicle .ann, version ";
inline constexpr std::size_t version = 1;

/// `keyword subject = value`, as in `stuck w1,3 = 0.2` and `bias3 = -1`. Only the value keeps its letter case.
struct Line {
  std::size_t number = 0;
  std::string text;
  std::string keyword;
  std::string subject;
  std::optional<std::string> value;

  /// Throws if there is none.
  [[nodiscard]] const std::string& required_value() const;
};

/// `text` is trimmed, and has no comment.
[[nodiscard]] Line line_in(std::string_view text, std::size_t number = 0);
/// All but the comments and the blank ones.
[[nodiscard]] std::vector<Line> read_lines(InputFile& file);

/// Does the work of a line, and puts the line in its errors.
void on_line(const InputFile& file, const Line& line, const std::function<void()>& work);

[[nodiscard]] float number_in(std::string_view text);
/// One from 1 to `neurons`.
[[nodiscard]] std::size_t neuron_in(std::string_view text, std::size_t neurons);
/// "1,3" as [source, target].
[[nodiscard]] std::array<std::size_t, 2> link_in(std::string_view text, std::size_t neurons);

/// In the order of Fault::Kind.
inline constexpr std::array<std::string_view, 5> fault_keywords{"stuck", "remove", "add", "flip", "noise"};

[[nodiscard]] bool is_fault(const Line& line);
[[nodiscard]] Fault fault_in(const Line& line, std::size_t neurons);

struct WrongFault {
  std::size_t index = 0;
  std::string reason;
};

/// Among the `latest` of the network's faults, and counted from the first of those.
[[nodiscard]] std::optional<WrongFault> first_wrong_fault(const Network& network, std::size_t latest);
/// Checks the faults among the lines, which may name the first so many neurons, and adds them to the model.
void add_faults(const InputFile& file, const std::vector<Line>& lines, std::size_t neurons, Model& model);

/// "sigmoid x tanh ; 1.5 x default".
[[nodiscard]] std::vector<Activation> activations_in(std::string_view text);
/// Throws if the language has no words for one of them.
[[nodiscard]] std::string to_text(const std::vector<Activation>& activations);

/// For layers, the number of each group's first neuron, and last the number past all of them.
[[nodiscard]] std::vector<std::size_t> first_numbers(const Network& network);
[[nodiscard]] std::size_t group_of(const std::vector<std::size_t>& firsts, std::size_t neuron);

}  // namespace fascicle::formats::ann
