// One instance as a C99 source file.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/compile/plan.hpp"
#include "formats/io/output_file.hpp"

namespace fascicle::formats::c {

/// The network must have all its weights. What the file defines is named after it.
void write_source(OutputFile& file, const Network& network);

struct Steps {
  std::string definitions;  ///< the tables, and a function for each link group
  std::string body;         ///< takes `inputs` through `state` to `outputs`
  int slots;
};

/// `weights` is the instance's vector, as the plan lays it out.
[[nodiscard]] Steps steps_of(const engine::Plan& plan, std::span<const float> weights);

struct EncoderText {
  std::string declared;
  std::string defined;
};

/// The functions that take a row's cells as text, if the model has an encoding. `macro` is `name` in capitals.
[[nodiscard]] EncoderText encoder_text(const Columns& columns, const std::string& name, const std::string& macro);

/// dialect.h and the files of engine/formulas, one after another.
extern const char* const formula_text;
/// Those of their definitions that the code needs, as C99.
[[nodiscard]] std::string formulas_for(std::string_view code);

}  // namespace fascicle::formats::c
