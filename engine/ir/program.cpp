// Turns a Program into one Task, from the tasks that the back end prepares for its operations.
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

  Task operator()(const RuleOp& rule_op) { return backend_.prepare(rule_op); }
  Task operator()(const SelectOp& select_op) { return backend_.prepare(select_op); }
  Task operator()(const MomentsOp& moments_op) { return backend_.prepare(moments_op); }

  Task operator()(const Loop& loop) {
    std::vector<Task> tasks;
    for (const auto& operation : loop.body) tasks.push_back(std::visit(*this, operation));
    return in_sequence(std::move(tasks), loop.count);
  }

  /// If a unit sees a whole mini-batch and can apply the rules itself, one launch runs all the updates. Otherwise the
  /// host loops over the mini-batches.
  Task operator()(const PassOp& pass_op) {
    const PassArgs args = pass_op.args;
    const bool whole = args.slices == 1 && backend_.runs_updates(pass_op.placement);
    const Task part = whole ? backend_.prepare(pass_op) : one_update(pass_op);
    return {[part, args, stride = whole ? args.end - args.first : args.minibatch](Call call) {
              for (call.first = args.first; call.first < args.end; call.first = call.end) {
                call.end = call.first + std::min(stride, args.end - call.first);
                poll();
                part.launch(call);
              }
            },
            part.scratch};
  }

  [[nodiscard]] bool reads_back() const { return reads_back_; }

 private:
  Task one_update(const PassOp& pass_op) {
    if (backend_.applies_rules(pass_op)) return backend_.prepare(pass_op);
    PassOp bare = pass_op;
    bare.update.clear();
    bare.args.repeats = 1;
    std::vector<Task> tasks{backend_.prepare(bare)};
    for (const RuleArgs& rule_args : pass_op.update)
      tasks.push_back(backend_.prepare(RuleOp{rule_args, pass_op.operands, pass_op.placement.threads}));
    Task once = in_sequence(std::move(tasks), 1);
    if (pass_op.args.repeats == 1) return once;

    reads_back_ = true;
    return {[once, &backend = backend_, args = pass_op.args, scalars = pass_op.operands.scalars](const Call& call) {
              std::vector<float> again(args.weights.instances, 1);
              for (int i = 0; i < args.repeats && std::ranges::count(again, 1.0F) > 0; ++i) {
                once.launch(call);
                backend.download(scalars, std::size_t{AGAIN} * scalar_stride(args.weights.instances), again);
              }
            },
            once.scratch};
  }

  Backend& backend_;
  bool reads_back_ = false;  // the host reads results to decide what comes next, so the launches cannot be replayed
};

}  // namespace

Task prepare(Backend& backend, const Program& program) {
  Preparer preparer(backend);
  Task task = preparer(Loop{1, program});
  return preparer.reads_back() ? task : backend.replayable(std::move(task));
}

}  // namespace fascicle::engine
