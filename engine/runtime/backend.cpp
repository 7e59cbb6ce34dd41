#include "engine/runtime/backend.hpp"

#include "engine/runtime/host_memory.hpp"
#include "engine/runtime/ranking.hpp"

namespace fascicle::engine {
namespace {

/// Every call on a batch starts by locking its StreamOrder, so this is the one place that must check for a fork.
class ForkCheckedStreamOrder final : public StreamOrder {
 public:
  explicit ForkCheckedStreamOrder(Backend& backend) : backend_(backend) {
    backend.refuse_after_fork();
    stream_order_ = backend.stream_order();
  }

  void lock() override {
    backend_.refuse_after_fork();
    stream_order_->lock();
  }
  void lock_capturable() override {
    backend_.refuse_after_fork();
    stream_order_->lock_capturable();
  }
  void unlock() noexcept override { stream_order_->unlock(); }

 private:
  const Backend& backend_;
  std::unique_ptr<StreamOrder> stream_order_;
};

}  // namespace

void Backend::refuse_after_fork() const {
  if (opened_at_ == fork_depth() || survives_fork()) return;
  fail(
      "{} was opened before this process was forked, and its driver does not survive a fork; start worker processes "
      "with spawn, or give them the device cpu",
      info().device.name);
}

void Backend::pack(const PackArgs& how, Address vectors, Address rows, Address positions) {
  for (int instance = 0; instance < how.layout.instances; ++instance) {
    const std::ptrdiff_t number = how.picks_rows != 0 ? static_cast<int*>(positions)[instance] : instance;
    float* const row = static_cast<float*>(rows) + number * how.pitch;
    float* const vector = static_cast<float*>(vectors) + element_at(how.layout, instance, 0);
    for (std::ptrdiff_t i = 0; i < how.width; ++i) {
      float& element = vector[(how.has_table != 0 ? static_cast<int*>(positions)[i] : i) * how.layout.interleave];
      how.into_vectors != 0 ? element = row[i] : row[i] = element;
    }
  }
}

void Backend::mean_of_rows(Address matrix, std::size_t width, Address chosen, int count, Address mean) {
  std::vector<double> sums(width);
  for (const int number : std::span(static_cast<const int*>(chosen), count)) {
    const float* const row = static_cast<const float*>(matrix) + number * width;
    for (std::size_t i = 0; i < width; ++i) sums[i] += row[i];
  }
  for (std::size_t i = 0; i < width; ++i) static_cast<float*>(mean)[i] = static_cast<float>(sums[i] / count);
}

std::vector<std::size_t> Backend::ranking(Address scores, std::size_t count) {
  std::vector<float> values(count);
  download(scores, 0, values);
  return rank_on_host(values);
}

Buffer upload_table(Backend& backend, std::span<const int> words) {
  Buffer table = backend.allocate(words.size());
  backend.upload({reinterpret_cast<const float*>(words.data()), words.size()}, table.get(), 0);
  return table;
}

Launcher::Launcher(Backend& device)
    : backend(device), stream_order(std::make_unique<ForkCheckedStreamOrder>(backend)) {}

void Launcher::launch(const Task& task, Call call) {
  if (floats_ < task.scratch) {
    require_memory(backend, static_cast<double>(task.scratch), "the signals of this job");
    floats_ = 0;
    scratch_.reset();
    scratch_ = backend.allocate(task.scratch);
    floats_ = task.scratch;
  }
  call.scratch = scratch_.get();
  if (backend.capturing()) captured_.emplace_back(task, scratch_);
  ++launches_;
  task.launch(call);
}

void require_no_capture(const Backend& backend) {
  if (backend.capturing()) fail("a call that is captured in a CUDA graph needs all its arrays on the card");
}

void require_memory(const Backend& backend, double floats, const std::string& purpose) {
  const Device& device = backend.info().device;
  require_memory(device.name, device.memory, floats, purpose);
}

}  // namespace fascicle::engine
