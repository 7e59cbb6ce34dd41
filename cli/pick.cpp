#include "cli/pick.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "formats/prepare/class_rows.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::cli {
namespace {

// The floats of inputs, and of outputs, that are held at a time.
constexpr std::size_t chunk_floats = std::size_t{1} << 22;
// The length of a stream is not known ahead. One that fills the first chunk is taken to be this many chunks long.
constexpr double chunks_in_a_long_file = 10;

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

bool diverged(const Model& model, std::size_t instance) {
  return !model.parameters.empty() && !all_finite(parameters_of(model, instance));
}

// Outputs come chunk by chunk and are wanted instance by instance, so they wait in a temporary file.
class Spool {
 public:
  explicit Spool(std::size_t instances) : instances_(instances) { check(file_ != nullptr); }

  void add(std::span<const float> outputs, std::vector<float> targets) {
    check(std::fwrite(outputs.data(), sizeof(float), outputs.size(), file_.get()) == outputs.size());
    chunks_.push_back({outputs.size() / instances_, std::move(targets)});
  }

  void replay(const std::function<void(const Outputs&)>& on_outputs) const {
    std::vector<float> values;
    for (std::size_t instance = 0; instance < instances_; ++instance) {
      std::size_t start = 0;
      for (const auto& [floats, targets] : chunks_) {
        values.resize(floats);
        check(fseeko(file_.get(), off_t((start + instance * floats) * sizeof(float)), SEEK_SET) == 0 &&
              std::fread(values.data(), sizeof(float), floats, file_.get()) == floats);
        on_outputs({instance, values, targets});
        start += instances_ * floats;
      }
    }
  }

 private:
  struct Chunk {
    std::size_t floats;  // of each instance
    std::vector<float> targets;
  };

  static void check(bool done) {
    if (!done) throw Error("the temporary file for --pick all failed: " + std::generic_category().message(errno));
  }

  std::size_t instances_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
  std::vector<Chunk> chunks_;
};

}  // namespace

Option pick_option() {
  return {"--pick", "best|mean|all|INDEX",
          "the instance that training found best, the mean of all, each, or one (from 0). For a model from fit the "
          "default is mean",
          "best"};
}

Arguments with_default_pick(Arguments arguments) {
  if (arguments.fallbacks.contains("--pick") && formats::holds_ensemble(arguments.text("MODEL")))
    arguments.fallbacks["--pick"] = "mean";
  return arguments;
}

formats::Shard rows_to_pick(const Arguments& arguments, std::size_t instances, std::size_t best) {
  const std::optional<std::size_t> index = read_pick(arguments, instances, best);
  return index ? formats::Shard{*index, 1} : formats::Shard{0, instances};
}

Pick::Pick(const Arguments& arguments, const Model& model) {
  const std::optional<std::size_t> one = read_pick(arguments, model.instances, model.best);
  if (!one) {
    kind = arguments.text("--pick") == "mean" ? Kind::mean : Kind::all;
    if (kind == Kind::mean && finds_winner(model.network)) {
      arguments.reject("--pick", "best, all or an index for a map, whose winners have no mean");
    }
    for (std::size_t i = 0; kind == Kind::mean && !model.parameters.empty() && i < model.instances; ++i) {
      if (diverged(model, i)) left_out.insert(i);
    }
    if (left_out.size() == model.instances) throw Error("every instance of the model has diverged");
    if (!left_out.empty())
      warn(fmt::format("the mean leaves out {} that diverged", counted(left_out.size(), "instance")));
    return;
  }
  index = *one;
  const bool held_alone = model.parameters.size() == model.network.parameter_count();
  if (held_alone ? !all_finite(model.parameters) : diverged(model, index))
    throw Error(fmt::format("instance {} has diverged; pick another", index));
}

std::vector<std::size_t> Pick::instances(std::size_t count) const {
  if (kind == Kind::one) return {index};
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < count; ++i) {
    if (!left_out.contains(i)) kept.push_back(i);
  }
  return kept;
}

std::vector<float> parameters_of(const Model& model, std::size_t instance) {
  const std::size_t count = model.parameters.size() / model.instances;
  const float* const first = model.parameters.data() + instance * count;
  return {first, first + count};
}

Model only_instance(const Model& model, std::size_t instance) {
  return {model.network.of_instance(instance), parameters_of(model, instance)};
}

void make_concrete(const Arguments& arguments, Model& model) {
  const Batch batch = load(model, batch_options(arguments, 0));
  model.network = batch.network();
  model.parameters = batch.parameters();
}

Path predict(const Arguments& arguments, Setup setup, Pick pick, const std::function<void(const Outputs&)>& on_outputs,
             const std::function<void(const Data&)>& on_data) {
  if (pick.kind == Pick::Kind::one && !setup.model.parameters.empty()) {
    if (!setup.model.network.faults.empty()) make_concrete(arguments, setup.model);
    setup.model = only_instance(setup.model, std::exchange(pick.index, 0));
  }
  const auto [inputs, targets] = setup.data.info().widths;
  const std::size_t outputs = setup.model.network.output_count();
  const std::size_t instances = setup.model.instances;
  const std::size_t rows_to_run = std::max<std::size_t>(chunk_floats / outputs / instances, 1);
  std::size_t rows_to_read = std::max<std::size_t>(chunk_floats / (inputs + targets), 1);
  // Only the reader can cut an image into strips.
  if (setup.data.info().columns.patch[0] > 0) rows_to_read = std::min(rows_to_read, rows_to_run);
  const bool own_targets = reconstructs(setup.model.network);

  Data data = setup.data.read(rows_to_read);
  const double expected_rows = double(data.rows()) * (data.rows() >= rows_to_read ? chunks_in_a_long_file : 1);
  const BatchOptions options = batch_options(arguments, links_for(setup.model, expected_rows));
  Batch batch = load(std::move(setup.model), options);
  std::optional<Spool> spool;
  if (pick.kind == Pick::Kind::all) spool.emplace(instances);

  for (; data.rows() > 0; data = setup.data.read(rows_to_read)) {
    for (std::size_t first = 0, rows = 0; first < data.rows(); first += rows) {
      rows = data.patches ? data.rows() : std::min(rows_to_run, data.rows() - first);
      const View some = data.patches ? data.input_view() : View(data.inputs.data() + first * inputs, {rows, inputs});
      const std::vector<float> values = pick.kind == Pick::Kind::mean ? batch.predict(some) : batch.run(some);
      const Data shown = on_data || own_targets ? some_rows(data, first, rows) : Data();
      if (on_data) on_data(shown);
      const std::span<const float> wanted =
          own_targets ? shown.inputs : std::span<const float>(data.targets).subspan(first * targets, rows * targets);
      if (spool) {
        spool->add(values, {wanted.begin(), wanted.end()});
      } else {
        on_outputs({0, std::span(values).subspan(pick.index * rows * outputs, rows * outputs), wanted});
      }
    }
  }
  if (spool) spool->replay(on_outputs);
  return batch.path();
}

OutputColumns::OutputColumns(const Network& network) : outputs_(network.output_count()) {
  const Columns& saved = network.columns;
  if (!saved.classes.empty()) columns_.push_back({"class", saved.classes});
  for (const std::string& name : saved.classes.empty() ? saved.targets : saved.classes) columns_.push_back({name});
  if (finds_winner(network)) columns_ = {{"winner"}, {"distance"}};
  if (columns_.empty() && reconstructs(network) && formats::encoded_width(saved) == outputs_) {
    for (const std::string& name : formats::input_names(saved)) columns_.push_back({name});
  }
  if (!columns_.empty()) return;
  for (const std::string& name : network.outputs) {
    const std::size_t size = network.group(name).size;
    for (std::size_t i = 0; i < size; ++i) columns_.push_back({size == 1 ? name : fmt::format("{}_{}", name, i)});
  }
}

void OutputColumns::append(std::span<const float> outputs, std::vector<float>& row) const {
  if (has_classes()) row.push_back(all_finite(outputs) ? float(formats::class_of(outputs)) : NAN);
  if (has_classes() && outputs_ == 1) row.push_back(1 - outputs[0]);
  row.insert(row.end(), outputs.begin(), outputs.end());
}

}  // namespace fascicle::cli
