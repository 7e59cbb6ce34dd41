// The options' values that have a syntax of their own. These functions read nothing but the words, and throw a
// UsageError that shows the right form. tests/fuzz/options.cpp calls each.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/arguments.hpp"
#include "fascicle/network.hpp"
#include "fascicle/train.hpp"

namespace fascicle::cli {

/// "tanh,sigmoid:slope=2": a word with = is a parameter of the kind before it.
[[nodiscard]] std::vector<Activation> read_activations(const Arguments& arguments, const std::string& option);
/// "0.1", or the spread "0.01..1".
[[nodiscard]] Setting read_setting(const Arguments& arguments, const std::string& option);

/// `--set gravity=1.6,steps=100`.
[[nodiscard]] std::map<std::string, double> read_constants(const Arguments& arguments);
/// `--device cuda:1`. Whether it is there is left to the library.
[[nodiscard]] std::string read_device(const Arguments& arguments);
inline constexpr const char* autoencoder_choices = "patches|plain|denoising|winners";  // in the enum's order
[[nodiscard]] Autoencoder read_autoencoder(const Arguments& arguments);

/// `--patch 3x5`, or 3 for 3x3.
[[nodiscard]] Extent read_patch(const Arguments& arguments);
/// `--init -0.5..0.5`.
[[nodiscard]] std::array<float, 2> read_init(const Arguments& arguments);
/// `--split 80/20` or 40/30/30.
[[nodiscard]] std::array<double, 3> read_split(const Arguments& arguments);
/// `--rebalance 0.5`.
[[nodiscard]] double read_rebalance(const Arguments& arguments);
/// `--threshold 0.5`.
[[nodiscard]] float read_threshold(const Arguments& arguments);
/// `--batch 64` or all.
[[nodiscard]] std::size_t read_batch(const Arguments& arguments);
/// `--loss huber` or quantile:0.9, as the loss and its quantile.
[[nodiscard]] std::pair<Loss, double> read_loss(const Arguments& arguments);
/// `--hidden 10,5`.
[[nodiscard]] std::vector<std::size_t> read_hidden(const Arguments& arguments);
/// `--kind stuck:0.5`, as a fault with no place.
[[nodiscard]] Fault read_fault_kind(const Arguments& arguments);
/// The one instance that `--pick` names; nothing for mean and all.
[[nodiscard]] std::optional<std::size_t> read_pick(const Arguments& arguments, std::size_t instances, std::size_t best);

}  // namespace fascicle::cli
