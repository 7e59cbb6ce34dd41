// Recomputes only what the fault of a summed link I->J changes. One run of the specimen stores the potentials of J's
// group and the signals that the later groups read. The campaign's batch is then only the tail of the network, from
// that group on, and each instance adds (faulty weight - weight) x signal I to potential J.
// A convolution's weight does that at every place of J's channel, so its signal is a map: one channel of the source,
// shifted by the weight's offset in the window.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "analysis/communicator.hpp"
#include "analysis/data_measure.hpp"
#include "analysis/fault_numbering.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::analysis {

struct WeightChange {
  std::size_t source = 0;
  std::size_t target = 0;
  float from = 0;
  float to = 0;
  std::size_t trial = 0;
  std::size_t signal = 0;  ///< what Tail::signal_of gives
};

class Tail {
 public:
  /// Nothing if a fault of a link into this group needs the whole network.
  [[nodiscard]] static std::optional<Tail> from(const Network& specimen, std::size_t group);

  /// The floats that are stored for each row.
  [[nodiscard]] std::size_t stored_width() const { return probe_.output_count(); }
  [[nodiscard]] std::size_t link_count() const { return plan(network_).links; }

  /// Runs the specimen. False if a stored value is not finite, for then it would reach every instance.
  [[nodiscard]] bool store(View inputs, const BatchOptions& options);

  /// A number for what the weight multiplies: its source or, in a convolution, its index within a kernel.
  [[nodiscard]] std::size_t signal_of(const WeightChange& change) const;
  [[nodiscard]] bool has_no_effect(const WeightChange& change) const;
  /// Whether adding the difference gives what the edited weight would.
  [[nodiscard]] bool can_add(const WeightChange& change) const;

  using OnErrors = std::function<void(std::span<const float>)>;
  /// Gives the errors of a share of the changes, which are sorted by signal: in order and some at a time, from a batch
  /// that takes at most `floats`.
  Path run(std::span<const WeightChange> changes, TrialRange share, DataMeasure& measure, BatchOptions options,
           std::size_t floats, const OnErrors& on_errors) const;

 private:
  Tail(const Network& specimen, std::size_t group, const std::vector<bool>& later);

  void build_probe(const Network& specimen, const std::vector<std::size_t>& stored);
  void build_network(const Network& specimen, const std::vector<bool>& later, const std::vector<std::size_t>& given);
  [[nodiscard]] std::size_t column_of(std::size_t neuron) const;
  /// For each place of the group, the stored column that has the signal there, or none in the padding.
  [[nodiscard]] std::vector<std::optional<std::size_t>> columns_of(std::size_t signal) const;
  [[nodiscard]] float peak_of(std::size_t signal) const;

  struct Convolution {
    Window window;
    std::size_t source;  // the group
    Extent source_grid;
    std::size_t source_channels;
  };

  FaultNumbering numbering_;
  std::size_t group_;
  std::optional<Convolution> convolution_;
  Extent grid_{1, 1};    // of a convolution's places
  std::size_t targets_;  // at each place
  std::size_t sources_at_once_;
  Network probe_;
  Network network_;
  std::vector<std::size_t> first_columns_;  // of each group that is stored
  std::vector<float> stored_;
  std::vector<float> peaks_;  // each column's greatest magnitude
};

}  // namespace fascicle::analysis
