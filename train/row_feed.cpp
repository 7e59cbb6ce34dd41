#include "train/row_feed.hpp"

#include <algorithm>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/parallel.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

constexpr std::size_t words_of_entry = sizeof(ListedRow) / sizeof(float);
constexpr std::size_t entries_for_threads = 1U << 15U;
// In STREAM_ORDER, 0 is the order that all instances share, and 1 that of Hopfield nets.
constexpr int first_own_key = 2;

}  // namespace

RowFeed::RowFeed(const DeviceBatch& batch, const RowChoice& choice, const Pace& pace, PassArgs& args)
    : batch_(batch), choice_(choice), args_(args) {
  // The sizes follow from the whole job's lists, so that its parts agree on an epoch.
  std::size_t shortest = choice.lists.empty() ? args.rows : SIZE_MAX;
  std::size_t longest = choice.lists.empty() ? args.rows : 0;
  for (const RowList& list : choice.lists) {
    shortest = std::min(shortest, list.size());
    longest = std::max(longest, list.size());
  }
  const std::size_t length = std::min<std::size_t>(args.sequence_length, longest);
  const std::size_t sequences = divide_up(longest, length);
  const std::size_t minibatch = std::min(pace.minibatch, sequences);
  args_.table_rows = args.rows;
  args_.sequence_length = static_cast<int>(length);
  args_.minibatch = static_cast<int>(minibatch);
  const std::size_t updates = pace.updates > 0 ? pace.updates : updates_for(longest);
  const bool in_step = updates_for(shortest) == updates && updates_for(longest) == updates;
  if (static_cast<double>(updates) * static_cast<double>(minibatch * length) > std::numeric_limits<int>::max())
    fail("an epoch of {} updates of {} rows is too long", updates, minibatch * length);
  args_.end = static_cast<int>(in_step ? sequences : updates * minibatch);
  args_.rows = args_.end * args_.sequence_length;
  shuffles_ = pace.shuffles && minibatch < sequences;
  changes_ = shuffles_ || !in_step;

  const bool own_order = shuffles_ && (pace.own_order || choice.lists.size() > 1);
  args_.lists = own_order ? batch.instances() : std::clamp(static_cast<int>(choice.lists.size()), 1, batch.instances());
  args_.list_span = args.weights.instances / batch.instances();
  args_.shuffled = 0;
  require_memory(batch.backend, 1.0 * words_of_entry * args_.lists * args_.rows,
                 fmt::format("{} lists of {} rows", args_.lists, args_.rows));
  lists_ = batch.backend.allocate(words_of_entry * args_.lists * args_.rows);
  for (int instance = 0; instance < args_.lists; ++instance) streams_.push_back(stream_of(instance, own_order));
  args = args_;
}

RowFeed::Stream RowFeed::stream_of(int instance, bool own_order) const {
  const int number = batch_.global_index(instance);
  const RowList* const list = choice_.lists.empty() ? nullptr : &choice_.lists[number % choice_.lists.size()];
  Stream stream{list, list != nullptr ? list->size() : args_.table_rows, own_order ? first_own_key + number : 0};
  if (choice_.weights.empty()) return stream;
  double sum = 0;
  for (std::size_t i = 0; i < stream.rows; ++i) sum += choice_.weights[list != nullptr ? (*list)[i] : i];
  stream.mean_weight = sum / static_cast<double>(stream.rows);
  return stream;
}

std::size_t RowFeed::updates_for(std::size_t rows) const {
  return divide_up(rows, std::size_t{1} * args_.minibatch * args_.sequence_length);
}

int RowFeed::rows_in_update(int instance) const {
  return std::min(static_cast<int>(streams_[instance % streams_.size()].rows), args_.minibatch * args_.sequence_length);
}

void RowFeed::write_minibatch(Stream& stream, std::size_t number, std::span<ListedRow> entries) const {
  const std::size_t length = args_.sequence_length;
  const std::size_t round = number / updates_for(stream.rows);
  if (shuffles_ && std::exchange(stream.round, round) != round) {
    stream.order = Rng(batch_.seed, STREAM_ORDER, stream.key, static_cast<int>(round))
                       .order(static_cast<int>(stream.rows / length));
  }
  // A short last sequence stays last, so all padding comes after the rows that count.
  const std::size_t first = number % updates_for(stream.rows) * args_.minibatch;
  const std::size_t count = std::min(entries.size(), stream.rows - first * length);
  const double factor = static_cast<double>(entries.size()) / static_cast<double>(count) / stream.mean_weight;
  for (std::size_t sequence = first, i = 0; i < count; ++sequence) {
    const std::size_t start = (sequence < stream.order.size() ? stream.order[sequence] : sequence) * length;
    for (std::size_t place = start; place < start + length && i < count; ++place, ++i) {
      const std::size_t row = stream.list != nullptr ? (*stream.list)[place] : place;
      const double weight = choice_.weights.empty() ? factor : factor * choice_.weights[row];
      entries[i] = {static_cast<int>(row), static_cast<float>(weight)};
    }
  }
  std::ranges::fill(entries.subspan(count), ListedRow{entries[count - 1].row, 0});
}

void RowFeed::start_epoch(std::size_t epoch) {
  if (std::exchange(written_, true) && !changes_) return;
  const std::size_t rows = args_.rows;
  const std::size_t step = std::size_t{1} * args_.minibatch * args_.sequence_length;
  std::vector<ListedRow> entries(streams_.size() * rows);
  for_each_index(0, args_.lists, entries.size() < entries_for_threads ? 1 : batch_.requested.threads, [&](int list) {
    std::size_t number = epoch * divide_up(rows, step);
    for (std::size_t first = 0; first < rows; first += step)
      write_minibatch(streams_[list], number++,
                      std::span(entries).subspan(list * rows + first, std::min(step, rows - first)));
  });
  batch_.backend.upload({reinterpret_cast<const float*>(entries.data()), words_of_entry * entries.size()}, address(),
                        0);
}

}  // namespace fascicle::training
