#include <fl/Headers.h>
#include <fmt/core.h>

#include "bench/fuzzy.hpp"

namespace fascicle::bench {
namespace {

// fuzzylite owns and deletes whatever it is handed.
template <typename Variable>
Variable* variable_of_bells(const FuzzyVariable& ours) {
  auto* const variable = new Variable(ours.name, ours.low, ours.high);
  for (const auto& [name, type, p] : ours.sets) variable->addTerm(new fl::Bell(name, p[2], p[0], p[1]));
  return variable;
}

class OnFuzzylite : public Subject {
 public:
  explicit OnFuzzylite(Mamdani workload) : work_(std::move(workload)), outputs_(work_.rows) {
    const FuzzySystem& system = work_.system;
    for (const FuzzyVariable& input : system.inputs)
      engine_.addInputVariable(variable_of_bells<fl::InputVariable>(input));
    engine_.addOutputVariable(variable_of_bells<fl::OutputVariable>(system.outputs[0]));
    engine_.addRuleBlock(new fl::RuleBlock);
    for (const FuzzySet& set : system.outputs[0].sets) {
      engine_.getRuleBlock(0)->addRule(
          fl::Rule::parse(fmt::format("if a is {0} and b is {0} then y is {0}", set.name), &engine_));
    }
    engine_.configure("Minimum", "Maximum", "Minimum", "Maximum", "Centroid", "General");
    engine_.getOutputVariable(0)->setDefuzzifier(new fl::Centroid(static_cast<int>(work_.points)));
    call();
    work_.check(outputs_);
  }

  void call() final {
    for (std::size_t row = 0; row < work_.rows; ++row) {
      for (std::size_t i = 0; i < 2; ++i) engine_.getInputVariable(i)->setValue(work_.inputs[2 * row + i]);
      engine_.process();
      outputs_[row] = static_cast<float>(engine_.getOutputVariable(0)->getValue());
    }
  }

  [[nodiscard]] double links() const final { return work_.links(); }
  [[nodiscard]] std::string label() const final { return fmt::format("1 x {}: float64", work_.rows); }

 private:
  Mamdani work_;
  std::vector<float> outputs_;
  fl::Engine engine_;
};

}  // namespace

std::unique_ptr<Subject> on_fuzzylite(Mamdani workload) { return std::make_unique<OnFuzzylite>(std::move(workload)); }

}  // namespace fascicle::bench
