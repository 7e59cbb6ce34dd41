#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/runtime/backend.hpp"
#include "fascicle/train.hpp"

namespace fascicle::training {

/// A search's best candidate so far. A BestOp updates it on the device, and the host downloads it only when asked.
/// The search shares it with the candidates' batch, which may outlive the search. Callers hold a stream order.
class BestCandidate {
 public:
  /// `start` and `instance` stand for the best until a loss that is not NaN has been told. A candidate's vector has
  /// `length` positions, and `segments` says where its flat parameters lie in it.
  BestCandidate(engine::Backend& backend, std::vector<float> start, std::size_t instance, int length,
                std::vector<engine::Segment> segments);

  /// The operation that updates it. Call `invalidate` after each launch.
  [[nodiscard]] engine::BestOp update_op(const engine::BestArgs& args, engine::Address candidates,
                                         engine::Address losses) const;
  void invalidate();
  /// Replaces the loss that a candidate must beat.
  void set_loss(float loss);

  [[nodiscard]] float loss() { return status(engine::STATUS_LOSS); }
  [[nodiscard]] std::size_t instance() { return static_cast<std::size_t>(status(engine::STATUS_INSTANCE)); }
  /// The best candidate of the last generation.
  [[nodiscard]] std::size_t leader() { return static_cast<std::size_t>(status(engine::STATUS_LEADER)); }
  [[nodiscard]] const std::vector<float>& parameters();

  void save(TrainerState& state);
  void restore(const TrainerState& state);

 private:
  float status(int field);

  engine::Backend& backend_;
  int length_;
  std::vector<engine::Segment> segments_;
  engine::Buffer device_status_;
  engine::Buffer device_vector_;
  std::recursive_mutex mutex_;  // for the host's copies below, which const calls of the search and the batch fill
  std::optional<std::array<float, engine::STATUS_FLOATS>> status_;
  std::vector<float> parameters_;
  bool parameters_are_current_ = true;
};

}  // namespace fascicle::training
