#include "tests/support/random_formulas.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace fascicle::test {
namespace {

// A letter stands for any term. A condition compares with a constant that no term is likely to equal.
const std::vector<std::string> forms{"({a} + {b})",
                                     "({a} - {b})",
                                     "{a} * {b}",
                                     "({a} * {b} + {c})",
                                     "-{a}",
                                     "({a} / (1.5 + sin({b})))",
                                     "(({a} + 0.123) % 0.7)",
                                     "(0.37 % (-1 - ({a}) ** 2))",
                                     "tanh({a}) ** 3",
                                     "(2 + cos({a})) ** -2",
                                     "(1.5 + tanh({a})) ** sin({b})",
                                     "abs({a} + 0.1)",
                                     "min({a}, {b} + 0.11, 0.9)",
                                     "max({a}, {b} - 0.13)",
                                     "clip({a}, -0.41, 0.63)",
                                     "floor({a} + 0.317)",
                                     "sqrt(1 + ({a}) ** 2)",
                                     "exp(-abs({a} + 0.1))",
                                     "log(2 + sin({a}))",
                                     "tan(sigmoid({a}))",
                                     "atan2(0.17 + ({a}) ** 2, {b})",
                                     "atan2({a}, 0.5 + abs({b}))",
                                     "relu({a} + 0.07)",
                                     "leaky_relu({a} + 0.07, 2, 0.1)",
                                     "softplus({a})",
                                     "swish({a}, 0.5)",
                                     "({a} if {b} > 0.113 else {c})",
                                     "({a} * (-0.51 < {b} <= 0.47))",
                                     "({a} >= 0.29 and {b} or {c} - 0.017)",
                                     "({a} + (not {b} < 0.19))",
                                     "(sqrt({a} - 0.2) if {a} > 0.43 else {b})",
                                     "blend({a}, {b})",
                                     "mean({a})",
                                     "({a} - 0.1 * sum({b}))",
                                     "amax({a})",
                                     "({a} - map_max({b}))",
                                     "({a} * (1 + mean(({b}) ** 2)) ** -0.5)"};

constexpr std::string_view program = R"(
def halves(v):
    return v / 2, -v / 2

def blend(u, v):
    if u > 0.21:
        return u * v
    p, q = halves(v)
    for i in range(2):
        if v < -0.3 * i - 0.11: p += sin(u)
        elif u < -0.6: q *= 0.5
        else: p, q = q, p
    return p - 0.5 * q

t = {}
tanh(0.7 * t + 0.5 * {}) + 0.1 * potential
)";

class Generator {
 public:
  Generator(std::uint64_t seed, bool draws) : random_(seed), forms_(forms) {
    if (draws) forms_.insert(forms_.end(), {"({a} + uniform(-0.3, 0.4))", "gauss({a}, 0.1)"});
  }

  std::size_t below(std::size_t count) { return random_() % count; }

  std::string term(const std::vector<std::string>& names, int depth) {
    if (depth == 0) return names[below(names.size())];
    fmt::dynamic_format_arg_store<fmt::format_context> parts;
    for (const char* letter : {"a", "b", "c"})
      parts.push_back(fmt::arg(letter, term(names, below(3) == 0 ? 0 : depth - 1)));
    return "(" + fmt::vformat(forms_[below(forms_.size())], parts) + ")";
  }

 private:
  std::mt19937_64 random_;
  std::vector<std::string> forms_;
};

}  // namespace

Network random_formula_network(std::uint64_t seed, const FormulaOptions& options) {
  const auto [delays, draws, formulas] = options;
  Generator generator(seed, draws);
  const std::size_t size = std::vector<std::size_t>{6, 2, 10, 4}[seed % 4];
  // Half of "chain" waits for the other half, so its neurons are in two stages and out of order.
  Network network{
      .neurons = {{"x", size},
                  {.name = "gate", .size = size, .activation = {"sigmoid"}},
                  {.name = "chain", .size = size, .activation = {"tanh"}},
                  {.name = "one", .size = 1, .activation = {"tanh"}},
                  {"gain", size}},
      .links = {{"x", "gate"}, {"x", "chain"}, {"x", "one"}, {.from = "chain", .to = "chain", .pairs = {{{1, 0}}}}},
      .inputs = {"x"}};
  std::vector<std::string> names{"potential", "potential", "x", "gate", "chain", "one", "gain"};
  for (int f = 0; f < formulas; ++f) {
    const std::string name = fmt::format("f{}", f);
    if (delays) names.insert(names.end(), {name + "[-1]", f == 0 ? "one[-1]" : "gate[-2]"});
    const std::string first = generator.term(names, 2);
    const std::string second = generator.term(names, 2);
    const bool fed = generator.below(4) > 0;
    network.neurons.push_back({.name = name,
                               .size = size,
                               .bias = fed,
                               .grid = {size / 2, 1},
                               .formula = fmt::format(program, first, second)});
    if (fed) network.links.push_back({f == 0 ? "x" : fmt::format("f{}", f - 1), name});
    if (fed && delays) network.links.push_back({.from = name, .to = name, .delay = 1});
    names.push_back(name);
  }
  network.neurons.push_back({"y", 2});
  network.links.insert(network.links.end(), {{"f0", "y"}, {"gate", "y"}});
  network.outputs = {"y", names.back()};
  return network;
}

}  // namespace fascicle::test
