#include "train/search/best_candidate.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "train/saved_state.hpp"

namespace fascicle::training {

using namespace engine;

BestCandidate::BestCandidate(Backend& backend, std::vector<float> start, std::size_t instance, int length,
                             std::vector<Segment> segments)
    : backend_(backend),
      length_(length),
      segments_(std::move(segments)),
      device_status_(backend.allocate(STATUS_FLOATS)),
      device_vector_(backend.allocate(length)),
      parameters_(std::move(start)) {
  std::array<float, STATUS_FLOATS> initial{};
  initial[STATUS_INSTANCE] = static_cast<float>(instance);
  initial[STATUS_LOSS] = std::numeric_limits<float>::quiet_NaN();
  backend.upload(initial, device_status_.get(), 0);
  status_ = initial;
}

BestOp BestCandidate::update_op(const BestArgs& args, Address candidates, Address losses) const {
  return {args, candidates, losses, device_status_.get(), device_vector_.get()};
}

void BestCandidate::invalidate() {
  status_.reset();
  parameters_are_current_ = false;
}

void BestCandidate::set_loss(float loss) {
  backend_.upload({&loss, 1}, device_status_.get(), STATUS_LOSS);
  status_.reset();
}

float BestCandidate::status(int field) {
  const std::scoped_lock lock(mutex_);
  if (!status_) {
    std::array<float, STATUS_FLOATS> values{};
    backend_.download(device_status_.get(), 0, values);
    status_ = values;
  }
  return (*status_)[field];
}

const std::vector<float>& BestCandidate::parameters() {
  const std::scoped_lock lock(mutex_);
  if (parameters_are_current_ || std::isnan(loss())) return parameters_;
  std::vector<float> vector(length_);
  backend_.download(device_vector_.get(), 0, vector);
  for (const Segment& segment : segments_) {
    for (int i = 0; i < segment.count; ++i)
      parameters_[segment.flat + i] = vector[segment.position + i * segment.stride];
  }
  parameters_are_current_ = true;
  return parameters_;
}

void BestCandidate::save(TrainerState& state) {
  const std::scoped_lock lock(mutex_);
  state.arrays["best.parameters"] = parameters();
  for (int field = 0; field < STATUS_FLOATS; ++field) state.arrays["best.status"].push_back(status(field));
}

void BestCandidate::restore(const TrainerState& state) {
  const std::scoped_lock lock(mutex_);
  backend_.upload(array_in(state, "best.status", STATUS_FLOATS), device_status_.get(), 0);
  status_.reset();
  parameters_ = array_in(state, "best.parameters", parameters_.size());
  parameters_are_current_ = true;
  std::vector<float> vector(length_);
  for (const Segment& segment : segments_) {
    for (int i = 0; i < segment.count; ++i)
      vector[segment.position + i * segment.stride] = parameters_[segment.flat + i];
  }
  backend_.upload(vector, device_vector_.get(), 0);
}

}  // namespace fascicle::training
