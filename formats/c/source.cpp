// What a C file declares and defines for its user. That is the format; the static parts may change at any time.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "engine/batch/fixed_parameters.hpp"
#include "formats/c/code.hpp"
#include "formats/c/literals.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats::c {
namespace {

// Version 2 has the functions for raw rows, and its input names are those of columns, which may make several inputs.
int interface_version(const Columns& columns) { return columns.encodings.empty() ? 1 : 2; }

constexpr const char* declarations = R"(// A neural network, written by fascicle.
// Compile this file as C99 or C++, without -ffast-math, and link with -lm. To use it from another file:
//
//   #define {NAME}_DECLARATIONS_ONLY
//   #include {file}
//
//   {name}_state state;
//   {name}_reset(&state);
//   {name}_run(&state, inputs, outputs);

#ifndef {NAME}_FORMAT
#define {NAME}_FORMAT {version}
#define {NAME}_INPUTS {inputs}
#define {NAME}_OUTPUTS {outputs}
{sizes}
// All that a run writes to. Each thread or agent needs one of its own.
typedef struct {{
  float signals[{slots}];
{history}}} {name}_state;

#ifdef __cplusplus
extern "C" {{
#endif

// Forgets all earlier samples. A state of zeros is the same.
void {name}_reset({name}_state* state);
// Takes one sample of {NAME}_INPUTS values to {NAME}_OUTPUTS values, both in the units of the data.
void {name}_run({name}_state* state, const float* inputs, float* outputs);
{names}
#ifdef __cplusplus
}}
#endif
#endif

#ifndef {NAME}_DECLARATIONS_ONLY
#include <math.h>
)";

constexpr const char* entry_points = R"(
void {name}_reset({name}_state* state) {{
  for (unsigned long i = 0; i < sizeof *state; ++i) ((unsigned char*)state)[i] = 0;
}}

void {name}_run({name}_state* state, const float* inputs, float* outputs) {{
{body}}}
)";

/// The file's stem as an identifier that C and C++ do not reserve.
std::string prefix_for(std::filesystem::path file) {
  if (lower_case(file.extension().string()) == ".gz") file = file.stem();
  std::string name = file.stem().string();
  std::ranges::replace_if(name, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, ' ');
  name = fmt::to_string(fmt::join(words_of(name), "_"));
  return name.empty() ? "model" : name[0] <= '9' ? "model_" + name : name;
}

/// The parts of the file that tell of the training data's columns.
struct ColumnText {
  ColumnText(const Columns& columns, std::size_t outputs, const std::string& name, const std::string& macro) {
    const auto size = [&](const char* word, std::size_t value, const char* comment) {
      if (value > 0) sizes += fmt::format("#define {}_{} {}  // {}\n", macro, word, value, comment);
    };
    size("CLASSES", columns.classes.size(), "that the outputs stand for");
    size("COLUMNS", columns.encodings.size(), "the cells in a raw row, in the order of the input names");
    size("LAGS", columns.lags, "the inputs are so many rows of a series, oldest first");
    size("HORIZON", columns.horizon, "the outputs are for so many rows after the last");
    size("PATCH_ROWS", columns.patch[0], "the inputs are a pixel's neighbourhood, row-major with the channels last");
    size("PATCH_COLUMNS", columns.patch[1], "of that neighbourhood");

    const auto list = [&](const char* word, const std::vector<std::string>& names) {
      if (names.empty()) return;
      std::vector<std::string> texts;
      for (const std::string& text : names) texts.push_back(literal(text));
      const std::string head = fmt::format("const char* const {}_{}_names[{}]", name, word, names.size());
      declared += fmt::format("extern {};\n", head);
      defined += fmt::format("\n{} = {};\n", head, braced(texts));
    };
    list("input", columns.inputs);
    list("target", columns.targets);
    list("class", columns.classes);

    const EncoderText encoder = encoder_text(columns, name, macro);
    declared += encoder.declared;
    defined += encoder.defined;

    if (columns.classes.empty()) return;
    const std::string head = fmt::format("int {}_class(const float* outputs)", name);
    declared += fmt::format("// The index of the class that a run's outputs stand for.\n{};\n", head);
    defined += outputs == 1
                   ? fmt::format("\n{} {{ return outputs[0] > 0.5F; }}\n", head)
                   : fmt::format(
                         "\n{} {{\n  int best = 0;\n"
                         "  for (int i = 1; i < {}_OUTPUTS; ++i) best = outputs[i] > outputs[best] ? i : best;\n"
                         "  return best;\n}}\n",
                         head, macro);
  }

  std::string sizes;
  std::string declared;
  std::string defined;
};

}  // namespace

void write_source(OutputFile& file, const Network& network) {
  const BatchOptions options{.device = "cpu", .threads = 1};
  const Batch batch(network, options);  // makes the faults
  const engine::Plan plan = engine::compile(batch.network(), options.seed);
  std::vector<float> weights(plan.length);
  const engine::StridedSpan elements{weights.data(), 1};
  engine::scatter(plan, batch.parameters().data(), elements);
  engine::FixedParameters(batch.network(), plan, {.whole = 1}).impose(0, elements);
  const Steps steps = steps_of(plan, weights);

  const std::string name = prefix_for(file.path());
  std::string macro = name;
  std::ranges::transform(macro, macro.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  const ColumnText columns(network.columns, plan.outputs.size(), name, macro);
  const std::string history = plan.max_delay == 0
                                  ? ""
                                  : fmt::format("  float history[{}][{}];  // what delayed links read\n  int clock;\n",
                                                plan.max_delay, plan.history_width);
  using namespace fmt::literals;
  file.write(fmt::format(
      declarations, "name"_a = name, "NAME"_a = macro, "version"_a = interface_version(network.columns),
      "file"_a = literal(file.path().filename().string()), "inputs"_a = plan.inputs, "outputs"_a = plan.outputs.size(),
      "sizes"_a = columns.sizes, "slots"_a = steps.slots, "history"_a = history, "names"_a = columns.declared));
  file.write(formulas_for(steps.definitions + steps.body));
  file.write(steps.definitions);
  file.write(fmt::format(entry_points, "name"_a = name, "body"_a = steps.body));
  file.write(columns.defined + "\n#endif\n");
}

}  // namespace fascicle::formats::c
