#pragma once

#include <cmath>
#include <compare>

namespace fascicle::reference {

/// A dual number: a value and its derivative by one variable. The reference writes each activation once, over these,
/// and gets its derivative by forward-mode differentiation. Comparisons look only at the value.
struct Dual {
  Dual(double value = 0, double derivative = 0) : value(value), derivative(derivative) {}
  [[nodiscard]] static Dual variable(double value) { return {value, 1}; }

  friend Dual operator-(Dual a) { return {-a.value, -a.derivative}; }
  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.derivative + b.derivative}; }
  friend Dual operator-(Dual a, Dual b) { return a + -b; }
  friend Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.derivative * b.value + a.value * b.derivative}; }
  friend Dual operator/(Dual a, Dual b) {
    const double quotient = a.value / b.value;
    return {quotient, (a.derivative - quotient * b.derivative) / b.value};
  }
  friend bool operator==(Dual a, Dual b) { return a.value == b.value; }
  friend std::partial_ordering operator<=>(Dual a, Dual b) { return a.value <=> b.value; }

  friend Dual exp(Dual x) { return x.chain(std::exp(x.value), std::exp(x.value)); }
  friend Dual expm1(Dual x) { return x.chain(std::expm1(x.value), std::exp(x.value)); }
  friend Dual log(Dual x) { return x.chain(std::log(x.value), 1 / x.value); }
  friend Dual log1p(Dual x) { return x.chain(std::log1p(x.value), 1 / (1 + x.value)); }
  friend Dual sin(Dual x) { return x.chain(std::sin(x.value), std::cos(x.value)); }
  friend Dual cos(Dual x) { return x.chain(std::cos(x.value), -std::sin(x.value)); }
  friend Dual tanh(Dual x) { return x.chain(std::tanh(x.value), std::pow(std::cosh(x.value), -2)); }
  friend Dual abs(Dual x) { return x.chain(std::abs(x.value), x.value == 0 ? 0 : std::copysign(1, x.value)); }
  friend Dual pow(Dual x, double n) { return x.chain(std::pow(x.value, n), n * std::pow(x.value, n - 1)); }

  double value;
  double derivative;

 private:
  /// The chain rule. A constant stays one, even where the function's derivative is infinite.
  [[nodiscard]] Dual chain(double f, double f_prime) const { return {f, derivative == 0 ? 0 : f_prime * derivative}; }
};

}  // namespace fascicle::reference
