#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/batch/device_batch.hpp"
#include "train/row_choice.hpp"

namespace fascicle::training {

/// How a pass goes through the rows. The default takes them all at once.
struct Pace {
  std::size_t minibatch = all_samples;  ///< in sequences
  bool shuffles = false;
  bool own_order = false;
  std::size_t updates = 0;  ///< in an epoch, or 0 for those of the longest list
};

/// Writes each epoch's row lists to the device.
///
/// A list gives an endless stream of mini-batches: those of one round through its rows, then those of the next round,
/// and so on. An epoch takes equally many from each stream. A short mini-batch is padded with rows of weight 0, and its
/// other weights grow to match, so a pass needs to know nothing of the lists' lengths.
class RowFeed {
 public:
  /// Changes `args`, which must be those for the whole table, to read the lists. The choice must outlive the feed.
  RowFeed(const engine::DeviceBatch& batch, const RowChoice& choice, const Pace& pace, engine::PassArgs& args);

  void start_epoch(std::size_t epoch);
  [[nodiscard]] engine::Address address() const { return lists_.get(); }
  /// The rows in an instance's full mini-batch.
  [[nodiscard]] int rows_in_update(int instance) const;

 private:
  struct Stream {
    const RowList* list;  // null for all rows
    std::size_t rows;
    int key;  // of its random numbers
    double mean_weight = 1;
    std::size_t round = SIZE_MAX;
    std::vector<int> order{};  // of that round's whole sequences
  };

  [[nodiscard]] Stream stream_of(int instance, bool own_order) const;
  [[nodiscard]] std::size_t updates_for(std::size_t rows) const;
  void write_minibatch(Stream& stream, std::size_t number, std::span<engine::ListedRow> entries) const;

  const engine::DeviceBatch& batch_;
  const RowChoice& choice_;
  engine::PassArgs args_;
  bool shuffles_ = false;
  bool changes_ = false;  // from epoch to epoch
  bool written_ = false;
  std::vector<Stream> streams_;
  engine::Buffer lists_;
};

}  // namespace fascicle::training
