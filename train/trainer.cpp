#include <algorithm>
#include <cmath>
#include <mutex>

#include "engine/batch/batch_impl.hpp"
#include "engine/runtime/clock.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"
#include "fascicle/train.hpp"
#include "train/data_checks.hpp"
#include "train/data_dependent_init.hpp"
#include "train/evaluator.hpp"
#include "train/options.hpp"
#include "train/program_builder.hpp"

namespace fascicle {

using namespace engine;
using namespace training;

class Trainer::Impl {
 public:
  Impl(BatchInternals::Impl& batch, const View& inputs, const View& targets, TrainOptions options, DataCheck check)
      : batch_(batch),
        options_(with_trainer(std::move(options), batch.network)),
        spec_(checked_spec(options_, batch)),
        data_(batch, inputs, targets),
        validation_(validation_data(batch, options_)),
        rows_(choose_rows(batch, data_, validation_ ? &*validation_ : nullptr, options_)),
        builder_(new_builder()) {
    if (check == DataCheck::on) check_data(batch, data_.samples, inputs, targets, options_);
    if (batch.untouched && !options_.init) {
      start_radial_neurons(batch, data_);
      start_hopfield_states(batch, data_);
      batch.prepared.clear();
    }
    const Metric judge = spec_.minimises_loss() && options_.loss != Loss::mse ? Metric::loss : Metric::mse;
    evaluator_.emplace(batch, data_, validation_ ? *validation_ : data_, rows_, options_, judge);
    prepare_epoch(*builder_);
    builder_->start_weights();
  }

  void epoch() {
    poll();
    const std::scoped_lock lock(*batch_.stream_order);
    evaluator_->resume();
    builder_->start_epoch(epochs_);
    Call call = data_.call;
    if (batch_.plan.draws) call.epoch = static_cast<int>(epochs_);
    batch_.launch(epoch_, call);
    ++epochs_;
    batch_.path = path_;
  }

  TrainResult run(const std::function<bool(const TrainResult&)>& on_check) {
    const auto start = Clock::now();
    TrainResult result;
    const auto check = [&] {
      const std::scoped_lock lock(*batch_.stream_order);
      evaluator_->resume();
      if (epochs_ > 0) batch_.launch(publish_, {});
      result.epochs = epochs_;
      evaluator_->evaluate(result);
      batch_.path = path_;
      result.seconds = seconds_since(start);
      result.stopped = reason_to_stop(result);
    };
    // A resumed run checks at the same epochs as an unbroken one. If it had already reached a limit, it stops here.
    if (epochs_ > 0 && epochs_ % options_.check_every == 0) check();
    if (!result.stopped.empty() && on_check) on_check(result);
    while (result.stopped.empty()) {
      const std::size_t last = std::min(options_.epochs, spec_.max_epochs);
      const std::size_t left = last - std::min(epochs_, last);
      for (std::size_t due = std::min(options_.check_every - epochs_ % options_.check_every, left); due > 0; --due)
        epoch();
      check();
      if (batch_.anywhere(on_check && !on_check(result)) && result.stopped.empty()) result.stopped = "interrupted";
    }
    return result;
  }

  [[nodiscard]] TrainerState state() const {
    const std::scoped_lock lock(*batch_.stream_order);
    TrainerState state{spec_.name, epochs_, {}};
    evaluator_->save(state);
    builder_->save(state);
    return state;
  }

  void restore(const TrainerState& state) {
    if (state.trainer != spec_.name) fail("the saved state is that of {}, not of {}", state.trainer, spec_.name);
    const std::scoped_lock lock(*batch_.stream_order);
    builder_->restore(state);
    evaluator_->restore(state);
    epochs_ = state.epochs;
  }

  void select(std::span<const std::size_t> indices) {
    const std::scoped_lock lock(*batch_.stream_order);
    TrainerState selected = state();
    batch_.select(indices);
    std::map<std::string, Setting> settings = options_.settings;
    bool any_differs = false;
    for (auto& [name, setting] : settings) {
      if (setting.values.size() == 1) continue;
      std::vector<double> values;
      for (const std::size_t index : indices) values.push_back(setting.at(index, indices.size()));
      setting = values;
      any_differs = true;
    }
    for (auto& [name, values] : selected.arrays) values = rows_at(values, indices);
    restore(selected);
    if (any_differs) change_settings(std::move(settings));
  }

  void set(const std::string& name, const Setting& values) {
    const std::scoped_lock lock(*batch_.stream_order);
    std::map<std::string, Setting> settings = options_.settings;
    settings[name] = values;
    change_settings(std::move(settings), name);
  }

 private:
  [[nodiscard]] std::unique_ptr<ProgramBuilder> new_builder() const {
    return std::make_unique<ProgramBuilder>(batch_, data_.samples, options_, spec_, rows_.training);
  }

  void prepare_epoch(ProgramBuilder& builder) {
    const Program program = spec_.epoch(builder);
    Task epoch = prepare(batch_.backend, program);
    publish_ = prepare(batch_.backend, builder.publish);
    epoch_ = std::move(epoch);
    path_ = batch_.backend.describe(std::get<PassOp>(*first_pass_op(program)).placement);
  }

  /// A setting may change the program, as a first momentum does, so that is built anew and takes over the old state.
  void change_settings(std::map<std::string, Setting> settings, const std::string& changed = "") {
    std::swap(options_.settings, settings);
    std::unique_ptr<ProgramBuilder> builder;
    try {
      check_options(spec_, options_, batch_);
      builder = new_builder();
      prepare_epoch(*builder);
    } catch (...) {
      options_.settings = std::move(settings);
      throw;
    }
    std::swap(builder_, builder);
    builder_->take_over(*builder, changed);
  }

  static std::optional<Data> validation_data(DeviceBatch& batch, const TrainOptions& options) {
    if (options.validation_inputs.shape.count() + options.validation_targets.shape.count() == 0) return std::nullopt;
    return Data(batch, options.validation_inputs, options.validation_targets);
  }

  [[nodiscard]] std::string reason_to_stop(const TrainResult& result) const {
    const float lowest = (result.validation_mse.empty() ? result.mse : result.validation_mse)[result.best];
    if (std::isnan(lowest)) return "diverged";
    if (options_.goal > 0 && lowest <= options_.goal) return "goal";
    if (evaluator_->out_of_patience()) return "patience";
    if (epochs_ >= spec_.max_epochs || (epochs_ > 0 && builder_->converged())) return "converged";
    if (epochs_ >= options_.epochs) return "epochs";
    return options_.time > 0 && batch_.anywhere(result.seconds >= options_.time) ? "time" : "";
  }

  BatchInternals::Impl& batch_;
  TrainOptions options_;
  const TrainerSpec& spec_;
  Data data_;
  std::optional<Data> validation_;
  RowChoices rows_;
  std::unique_ptr<ProgramBuilder> builder_;
  std::optional<Evaluator> evaluator_;
  Task epoch_;
  Task publish_;
  Path path_;
  std::size_t epochs_ = 0;
};

Trainer::Trainer(Batch& batch, View inputs, View targets, TrainOptions options)
    : Trainer(batch, inputs, targets, std::move(options), DataCheck::on) {}

Trainer::Trainer(Batch& batch, View inputs, View targets, TrainOptions options, DataCheck check) {
  const std::scoped_lock lock(*BatchInternals::of(batch).stream_order);
  impl_ = std::make_unique<Impl>(BatchInternals::of(batch), inputs, targets, std::move(options), check);
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

void Trainer::epoch() { impl_->epoch(); }

TrainResult Trainer::run(const std::function<bool(const TrainResult&)>& on_check) { return impl_->run(on_check); }

TrainerState Trainer::state() const { return impl_->state(); }

void Trainer::restore(const TrainerState& state) { impl_->restore(state); }

void Trainer::select(std::span<const std::size_t> indices) { impl_->select(indices); }

void Trainer::set(const std::string& name, const Setting& values) { impl_->set(name, values); }

TrainResult train(Batch& batch, View inputs, View targets, TrainOptions options) {
  return Trainer(batch, inputs, targets, std::move(options)).run();
}

}  // namespace fascicle
