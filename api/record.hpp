// All that a result depends on, in a few words: to tell that a checkpoint, or another rank, belongs to the same job.
// Checkpoints store the keys and the digests, so neither may change.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "fascicle/train.hpp"

namespace fascicle::api {

/// By an option's name, or by words such as "the model".
using Record = std::map<std::string, std::string>;

// In the manner of FNV-1a: enough to notice an honest change.
class Digest {
 public:
  Digest& add(std::uint32_t word) {
    value_ = (std::rotl(value_, 5) ^ word) * 0x100000001b3;
    return *this;
  }
  Digest& add_each(std::span<const float> values) {
    for (const float value : values) add(std::bit_cast<std::uint32_t>(value));
    return *this;
  }
  Digest& add(std::span<const float> values) { return add_each(values).add(std::uint32_t(values.size())); }
  Digest& add(std::string_view text) {
    for (const unsigned char c : text) add(c);
    return add(0);
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

/// Of its groups, links and weights.
[[nodiscard]] Digest digest_of(const Network& network);
/// Of all that the networks' outputs depend on.
[[nodiscard]] std::string whole_digest(std::span<const Network> networks);

/// "--first-step" for the setting first_step.
[[nodiscard]] std::string option_for(std::string setting);
/// The options, but for the limits and the data. They must name their trainer.
[[nodiscard]] Record trainer_record(const TrainOptions& options);

struct Digests {
  std::string model;  ///< `digest_of` the network, and then the starting parameters
  std::string data;   ///< the inputs and the targets of training, and then those of validation
};

[[nodiscard]] Record training_record(const Network& network, const Digests& digests, const TrainOptions& options,
                                     const BatchOptions& placement);

}  // namespace fascicle::api
