#include "formats/models/fault_kind.hpp"

#include <cmath>

#include "formats/io/text.hpp"

namespace fascicle::formats {

std::optional<Fault> fault_kind(std::string_view text) {
  using Kind = Fault::Kind;
  if (text == "remove") return Fault{.kind = Kind::remove};
  if (text == "flip") return Fault{.kind = Kind::flip};
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view name = text.substr(0, colon);
  const auto value = float(to_double(text.substr(colon + 1)).value_or(NAN));
  if (!std::isfinite(value)) return std::nullopt;
  if (name == "stuck") return Fault{.kind = Kind::stuck, .value = value};
  if (name == "noise" && value >= 0) return Fault{.kind = Kind::noise, .value = value};
  const bool is_bit = value >= 0 && value < 32 && value == std::floor(value);
  if (name == "flip" && is_bit) return Fault{.kind = Kind::flip, .value = value};
  return std::nullopt;
}

}  // namespace fascicle::formats
