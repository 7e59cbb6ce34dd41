// fascicle._core: the public C++ API, call for call. The package around it checks arrays and takes the locks.
#include <nanobind/nanobind.h>

#include "engine/batch/batch_impl.hpp"
#include "gpu/library_folders.hpp"
#include "python/calls.hpp"
#include "python/dlpack.hpp"
#include "python/genomes.hpp"

namespace fascicle::python {
namespace {

using File = std::filesystem::path;
using Names = std::vector<std::string>;

template <typename T>
bool same(const T& a, const T& b) {
  return a == b;
}

void define_error(nb::module_& module) {
  const char* const doc = "Bad input, a missing device or too little memory.";
  PyObject* const type = PyErr_NewExceptionWithDoc("fascicle.Error", doc, PyExc_ValueError, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(type);
  const auto translate = [](const std::exception_ptr& thrown, void* raised) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetObject(static_cast<PyObject*>(raised),
                      made(std::string(error.what())).ptr());  // a file's name need not be UTF-8
    }
  };
  nb::register_exception_translator(translate, type);
}

// clang-format off
void define_networks(nb::module_& module) {
  module
      .def("activations", function(activations))
      .def("activation_parameter", function(+[](Activation a, std::string name) { return a[name]; }, "self, name"))
      .def("places", function(+[](Window window, Extent grid) { return window.places(grid); }, "self, grid"))
      .def("fault_text", function(+[](Fault fault) { return to_string(fault); }, "self"))
      .def("same_neurons", function(same<Neurons>, "self, other"))
      .def("same_links", function(same<Links>, "self, other"))
      .def("same_network", function(same<Network>, "self, other"))
      .def("parameter_count", function(+[](Network n) { return n.parameter_count(); }, "self"))
      .def("with_parameters", function(+[](Network n, std::vector<float> p) { return n.with_parameters(p); },
                                       "self, parameters"))
      .def("longest_delay", function(+[](Network n) { return n.longest_delay(); }, "self"))
      .def("views", function(+[](Network n) { return n.views(); }, "self"))
      .def("free_parameters", function(+[](Network n) {
        const std::vector<bool> mask = n.free_parameters();
        return std::vector<float>(mask.begin(), mask.end());
      }, "self"))
      .def("weighted_links", function(+[](Network n) { return n.weighted_links(); }, "self"))
      .def("check_fault", function(+[](Network n, Fault fault) { n.check(fault); }, "self, fault"))
      .def("of_instance", function(+[](Network n, std::size_t i) { return n.of_instance(i); }, "self, instance"))
      .def("plan", function(plan, "network"))
      .def("mlp", function(mlp, "sizes, options"))
      .def("shortcut", function(shortcut, "sizes, options"))
      .def("rbf", function(rbf, "sizes, options"))
      .def("elman", function(elman, "sizes, options"))
      .def("gru", function(gru, "sizes, options"))
      .def("lstm", function(lstm, "sizes, options"))
      .def("ctrnn", function(ctrnn, "sizes, options"))
      .def("autoencoder", function(autoencoder, "sizes, options, tied"))
      .def("conv_autoencoder", function(conv_autoencoder, "image, maps, options, code"))
      .def("cnn", function(cnn, "image, maps, sizes, options"))
      .def("rbm", function(rbm, "visible, hidden"))
      .def("hopfield", function(hopfield, "size"))
      .def("kohonen", function(kohonen, "inputs, grid"))
      .def("degree", function(+[](FuzzySet set, double x) { return set.degree(x); }, "self, x"))
      .def("fuzzy", function(fuzzy, "system, options"));
}

template <typename B>
nb::class_<B> define_population(nb::module_& module, const char* name) {
  nb::class_<B> type(module, name);
  type.def("run", method(+[](B& b, View inputs, MutableView out) { b.run(inputs, out); }, "inputs, out"))
      .def("step", method(+[](B& b, View inputs, MutableView out) { b.step(inputs, out); }, "inputs, out"))
      .def("rollout", method(+[](B& b, std::optional<Environment> world, RolloutOptions o) { return b.rollout(world.value(), o); },
                             "environment, options"))
      .def("reset", method(+[](B& b, View mask) { mask.data == nullptr ? b.reset() : b.reset(mask); }, "mask"))
      .def("loss", method(+[](B& b, View inputs, View targets, MutableView out) { b.loss(inputs, targets, out); },
                          "inputs, targets, out"))
      .def("parameters_of", method(+[](B& b, std::size_t i) { return b.parameters(i); }, "instance"))
      .def("set_parameters_of", method(+[](B& b, std::size_t i, View p) { b.set_parameters(i, p); },
                                       "instance, parameters"))
      .def("wait", method(+[](B& b) { b.wait(); }))
      .def("path", method(+[](B& b) { return b.path(); }));
  return type;
}

void define_batches(nb::module_& module) {
  module
      .def("devices", function(devices))
      .def("set_library_folders", function(gpu::set_library_folders, "folders"))
      .def("batch", function(+[](Network n, BatchOptions o) { return Batch(std::move(n), o); }, "network, options"))
      .def("load", function(+[](Model m, BatchOptions o) { return load(std::move(m), o); }, "model, options"))
      .def("mixed_batch", function(+[](std::vector<Network> n, BatchOptions o) { return MixedBatch(std::move(n), o); },
                                   "networks, options"));

  define_population<MixedBatch>(module, "MixedBatch")
      .def("sizes", method(+[](MixedBatch& b) { return std::array{b.instances(), b.input_count(), b.output_count()}; }))
      .def("network_of", method(+[](MixedBatch& b, std::size_t i) { return b.network(i); }, "instance"));

  define_population<Batch>(module, "Batch")
      .def("sizes", method(+[](Batch& b) {
        return std::array{b.instances(), b.network().input_count(), b.network().output_count()};
      }))
      .def("parameter_count", method(+[](Batch& b) { return b.network().parameter_count(); }))
      .def("predict", method(+[](Batch& b, View inputs, MutableView out) { b.predict(inputs, out); }, "inputs, out"))
      .def("metrics", method(+[](Batch& b, Data d, std::vector<std::size_t> latest) { return metrics(b, d, latest); },
                             "data, latest"))
      .def("gradient", method(+[](Batch& b, View inputs, View targets, MutableView out, Loss loss, double quantile) {
        b.gradient(inputs, targets, out, loss, quantile);
      }, "inputs, targets, out, loss, quantile"))
      .def("backward", method(+[](Batch& b, View inputs, View by_outputs, MutableView by_parameters,
                                  MutableView by_inputs) { b.backward(inputs, by_outputs, by_parameters, by_inputs); },
                              "inputs, by_outputs, by_parameters, by_inputs"))
      .def("copy_parameters", method(+[](Batch& b, MutableView out) { b.copy_parameters(out); }, "out"))
      .def("set_parameters", method(+[](Batch& b, View p) { b.set_parameters(p); }, "parameters"))
      .def("state", method(+[](Batch& b) { return b.state(); }))
      .def("set_state", method(+[](Batch& b, View state) { b.set_state(state); }, "state"))
      .def("state_of", method(+[](Batch& b, std::size_t i) { return b.state(i); }, "instance"))
      .def("set_state_of", method(+[](Batch& b, std::size_t i, View s) { b.set_state(i, s); }, "instance, state"))
      .def("select", method(+[](Batch& b, std::vector<std::size_t> indices) { b.select(indices); }, "indices"))
      .def("save", method(+[](Batch& b, File file) { b.save(file); }, "file"))
      .def("network", method(+[](Batch& b) { return b.network(); }))
      .def("columns", method(+[](Batch& b) { return b.network().columns; }))
      .def("best", method(+[](Batch& b) { return b.best(); }))
      .def("set_best", method(+[](Batch& b, std::size_t i) { b.set_best(i); }, "best"))
      .def("untouched", method(+[](Batch& b) { return BatchInternals::of(b).untouched; }))
      .def("set_untouched", method(+[](Batch& b, bool untouched) { BatchInternals::of(b).untouched = untouched; }, "untouched"))
      // A trainer keeps its batch alive, and the arguments with the data.
      .def("trainer", method(+[](Batch& b, View inputs, View targets, TrainOptions options) {
        return Trainer(b, inputs, targets, std::move(options));
      }, "inputs, targets, options"), nb::keep_alive<0, 1>(), nb::keep_alive<0, 3>())
      .def("train", method(+[](Batch& b, View inputs, View targets, TrainOptions options, CheckpointOptions checkpoint,
                               std::function<bool(const TrainResult&)> on_check) {
        return train(b, inputs, targets, std::move(options), checkpoint, on_check);
      }, "inputs, targets, options, checkpoint, on_check"))
      .def("pretrain", method(pretrain, "inputs, options, on_epoch, autoencoder"))
      .def("search", method(+[](Batch& b, Direction d, SearchOptions o) { return Search(b, d, o); },
                            "direction, options"), nb::keep_alive<0, 1>())
      .def("evolve", method(+[](Batch& b, std::optional<Environment> world, EvolveOptions o, CheckpointOptions checkpoint,
                                std::function<bool(const EvolveResult&)> on_check) {
        return evolve(b, world.value(), o, checkpoint, on_check);
      }, "environment, options, checkpoint, on_check"))
      .def("evolution", method(+[](Batch& b, std::optional<Environment> world, EvolveOptions o) {
        return Evolution(b, world.value(), std::move(o));
      }, "environment, options"), nb::keep_alive<0, 1>());
}

void define_training(nb::module_& module) {
  module
      .def("trainers", function(trainers))
      .def("fit", function(fit, "data, columns, options, on_progress"))
      .def("interval_radii", function(interval_radii, "model, coverage"))
      .def("searches", function(searches))
      .def("search", function(+[](std::size_t count, BatchOptions candidates, Direction d, SearchOptions o) {
        return Search(count, candidates, d, o);
      }, "parameters, candidates, direction, options"));

  nb::class_<Trainer>(module, "Trainer")
      .def("epoch", method(+[](Trainer& t) { t.epoch(); }))
      .def("run", method(+[](Trainer& t, std::function<bool(const TrainResult&)> f) { return t.run(f); }, "on_check"))
      .def("state", method(+[](Trainer& t) { return t.state(); }))
      .def("restore", method(+[](Trainer& t, TrainerState state) { t.restore(state); }, "state"))
      .def("select", method(+[](Trainer& t, std::vector<std::size_t> indices) { t.select(indices); }, "indices"))
      .def("set", method(+[](Trainer& t, std::string name, Setting values) { t.set(name, values); }, "name, values"));

  nb::class_<Search>(module, "Search")
      .def("ask", method(+[](Search& s) { return &s.ask(); }))
      .def("tell", method(+[](Search& s, View fitness) { s.tell(fitness); }, "fitness"))
      .def("tell_float64", method(+[](Search& s, std::vector<double> fitness) { s.tell(fitness); }, "fitness"))
      .def("best", method(+[](Search& s) { return s.best(); }))
      .def("best_fitness", method(+[](Search& s) { return s.exact_best_fitness(); }))
      .def("centre", method(+[](Search& s) { return s.centre(); }))
      .def("generations", method(+[](Search& s) { return s.generations(); }))
      .def("deviation", method(+[](Search& s) { return s.deviation(); }))
      .def("set_deviation", method(+[](Search& s, std::vector<float> values) { s.set_deviation(values); }, "deviation"))
      .def("state", method(+[](Search& s) { return s.state(); }))
      .def("restore", method(+[](Search& s, TrainerState state) { s.restore(state); }, "state"))
      .def("save", method(+[](Search& s, File file) { s.save(file); }, "file"));
}

void define_environments(nb::module_& module) {
  module
      .def("environments", function(environments))
      .def("environment", function(+[](std::string source, std::map<std::string, double> constants) {
        return Environment(source, constants);
      }, "source, constants"));

  nb::class_<Environment>(module, "Environment")
      .def("text", method(+[](Environment& e) { return e.text(); }))
      .def("constants", method(+[](Environment& e) { return e.constants(); }))
      .def("state_names", method(+[](Environment& e) { return e.state_names(); }))
      .def("action_names", method(+[](Environment& e) { return e.action_names(); }))
      .def("observations", method(+[](Environment& e) { return e.observations(); }));

  nb::class_<Evolution>(module, "Evolution")
      .def("run", method(+[](Evolution& e, std::function<bool(const EvolveResult&)> f) { return e.run(f); }, "on_check"))
      .def("best", method(+[](Evolution& e) { return e.best(); }))
      .def("state", method(+[](Evolution& e) { return e.state(); }))
      .def("restore", method(+[](Evolution& e, TrainerState state) { e.restore(state); }, "state"));
}

void define_analysis(nb::module_& module) {
  module
      .def("campaign", function(+[](Model m, Data d, CampaignOptions o) { return campaign(m, d, o); },
                                "model, data, options"))
      .def("policy_campaign", function(+[](Model m, std::optional<Environment> world, CampaignOptions o) {
        return campaign(m, world.value(), o);
      }, "model, environment, options"))
      .def("metrics", function(+[](View outputs, View t) { return metrics(outputs, t); }, "outputs, targets"));
}

void define_files(nb::module_& module) {
  module
      .def("read_model", function(+[](File file, ModelOptions o) { return read_model(file, o); }, "model, options"))
      .def("mean_network", function(mean_network, "model"))
      .def("write_model", function(write_model, "file, model"))
      .def("read_train_options", function(read_train_options, "file, trainer"))
      .def("read_faults", function(+[](File file, Model model) { return read_faults(file, model), model; },
                                   "file, model"))
      .def("read_fis", function(+[](File file) {
        std::tuple<FuzzySystem, Names> read;
        std::get<FuzzySystem>(read) = read_fis(file, &std::get<Names>(read));
        return read;
      }, "file"))
      .def("data_reader", function(+[](File file, DataOptions o) { return DataReader(file, o); }, "file, options"))
      .def("frame_reader", function(+[](std::vector<FrameColumn> columns, DataOptions o) {
        return DataReader(Frame{std::move(columns)}, o);
      }, "columns, options"))
      .def("split", function(split, "data, shares, seed"))
      .def("rebalanced", function(rebalanced, "data, share, seed"))
      .def("fit_scaling", function(+[](Network n, Data data, Scaling s) { return fit_scaling(n, data, s), n; },
                                   "network, data, scaling"));

  nb::class_<DataReader>(module, "DataReader")
      .def("info", method(+[](DataReader& r) { return r.info(); }))
      .def("read", method(+[](DataReader& r, std::size_t most) { return r.read(most); }, "most"));
}
// clang-format on

}  // namespace
}  // namespace fascicle::python

NB_MODULE(_core, module) {
  using namespace fascicle::python;
  // What a daemon thread or a traceback holds at exit is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = FASCICLE_VERSION;
  module.attr("all_samples") = fascicle::all_samples;
  define_error(module);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(end_other_calls));
  define_views(module);
  define_networks(module);
  define_batches(module);
  define_training(module);
  define_analysis(module);
  define_environments(module);
  define_files(module);
  define_genomes(module);
}
