#include "engine/ir/program.hpp"

#include <algorithm>

#include "engine/runtime/backend.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::engine {
namespace {

Task in_sequence(std::vector<Task> tasks, int count) {
  std::size_t scratch = 0;
  for (const Task& task : tasks) scratch = std::max(scratch, task.scratch);
  return {[tasks = std::move(tasks), count](const Call& call) {
            for (int i = 0; i < count; ++i) {
              for (const Task& task : tasks) task.launch(call);
            }
          },
          scratch};
}

class Preparer {
 public:
  explicit Preparer(Backend& backend) : backend_(backend) {}

  Task operator()(const Apply& apply) { return backend_.prepare(apply); }
  Task operator()(const Choose& choose) { return backend_.prepare(choose); }

  Task operator()(const Loop& loop) {
    std::vector<Task> tasks;
    for (const auto& operation : loop.body) tasks.push_back(std::visit(*this, operation));
    return in_sequence(std::move(tasks), loop.count);
  }

  /// A unit that sees a whole update runs the maps itself, and goes on to the next. Otherwise each is a launch.
  Task operator()(const Sweep& sweep) {
    const Job job = sweep.job;
    const bool whole = job.slices == 1 && backend_.runs_updates(sweep.placement);
    const Task part = whole ? backend_.prepare(sweep) : one_update(sweep);
    return {[part, job, stride = whole ? job.end - job.first : job.batch](Call call) {
              for (call.first = job.first; call.first < job.end; call.first = call.end) {
                call.end = call.first + std::min(stride, job.end - call.first);
                poll();
                part.launch(call);
              }
            },
            part.scratch};
  }

  [[nodiscard]] bool looks_back() const { return looks_back_; }

 private:
  Task one_update(const Sweep& sweep) {
    Sweep bare = sweep;
    bare.update.clear();
    bare.job.repeats = 1;
    std::vector<Task> tasks{backend_.prepare(bare)};
    for (const Map& map : sweep.update)
      tasks.push_back(backend_.prepare(Apply{map, sweep.operands, sweep.placement.threads}));
    Task once = in_sequence(std::move(tasks), 1);
    if (sweep.job.repeats == 1) return once;

    looks_back_ = true;
    return {[once, &backend = backend_, job = sweep.job, scalars = sweep.operands.scalars](const Call& call) {
              std::vector<float> again(job.weights.instances, 1);
              for (int i = 0; i < job.repeats && std::ranges::count(again, 1.0F) > 0; ++i) {
                once.launch(call);
                backend.download(scalars, std::size_t{AGAIN} * scalar_stride(job.weights.instances), again);
              }
            },
            once.scratch};
  }

  Backend& backend_;
  bool looks_back_ = false;  // the host decides what comes next, so nothing can be replayed
};

}  // namespace

Task prepare(Backend& backend, const Program& program) {
  Preparer preparer(backend);
  Task task = preparer(Loop{1, program});
  return preparer.looks_back() ? task : backend.replayable(std::move(task));
}

}  // namespace fascicle::engine
