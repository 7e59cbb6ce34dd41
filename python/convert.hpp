// Copies values between Python and C++. Unlike nanobind's casters, these say which field was wrong, and how.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "python/records.hpp"

namespace fascicle::python {

namespace nb = nanobind;

using Pairs = std::vector<std::array<std::uint32_t, 2>>;

/// What Python holds by reference, as an object of the module.
template <typename T>
concept Bound =
    std::same_as<T, Batch> || std::same_as<T, MixedBatch> || std::same_as<T, Trainer> || std::same_as<T, Search> ||
    std::same_as<T, DataReader> || std::same_as<T, Evolution> || std::same_as<T, Environment>;
template <typename T>
concept Recorded = requires { Record<T>::name; };
template <typename T>
concept Enum = std::is_enum_v<T>;

/// A Python value, and what the user calls it.
struct Given {
  nb::handle value;
  std::string_view name;

  /// Raises "NAME must be EXPECTED, not VALUE".
  [[noreturn]] void refuse(std::string_view expected, PyObject* kind = PyExc_TypeError) const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] nb::list items() const;
};

std::vector<std::string_view> words_in(std::string_view list);
nb::object dataclass(const char* name);
/// The fields of a dict, or of the named dataclass.
nb::dict fields_in(Given given, const char* record, std::string_view names);
std::size_t choice_in(Given given, std::string_view choices);

void read(Given given, bool& to);
void read(Given given, int& to);
void read(Given given, std::size_t& to);
void read(Given given, float& to);
void read(Given given, double& to);
void read(Given given, std::string& to);
void read(Given given, std::filesystem::path& to);
void read(Given given, std::vector<float>& to);
void read(Given given, Pairs& to);
void read(Given given, RowList& to);
void read(Given given, Setting& to);
void read(Given given, std::optional<Environment>& to);  // optional, because an Environment has no empty state
void read(Given given, View& to);
void read(Given given, MutableView& to);

nb::object made(const std::string& text);
nb::object made(std::filesystem::path& file);
nb::object made(std::vector<float>& values);
nb::object made(std::vector<std::uint32_t>& counts);
nb::object made(Pairs& pairs);
nb::object made(Setting& setting);
inline nb::object made(View& /*borrowed*/) { return nb::none(); }

// The templates call each other. `made` may take the arrays out of its argument.
template <typename T>
void read(Given given, std::optional<T>& to);
template <typename T>
void read(Given given, std::vector<T>& to);
template <typename T, std::size_t count>
void read(Given given, std::array<T, count>& to);
template <typename T>
void read(Given given, std::map<std::string, T>& to);
template <Recorded T>
void read(Given given, T& to);
template <Recorded T>
nb::object made(T& record);

template <Enum T>
void read(Given given, T& to) {
  to = static_cast<T>(choice_in(given, choices(to)));
}

template <Enum T>
nb::object made(T& value) {
  return made(std::string(words_in(choices(value)).at(static_cast<std::size_t>(value))));
}

template <typename T>
  requires std::is_arithmetic_v<T>
nb::object made(T& number) {
  return nb::cast(number);
}

template <Bound T>
nb::object made(T& object) {
  return nb::cast(std::move(object));
}

template <Bound T>
nb::object made(T* borrowed) {
  return nb::cast(borrowed, nb::rv_policy::reference);
}

template <typename T>
nb::object made(std::vector<T>& values) {
  nb::list list;
  for (T& value : values) list.append(made(value));
  return list;
}

template <typename T, std::size_t count>
nb::object made(std::array<T, count>& values) {
  return std::apply([](auto&... value) { return nb::make_tuple(made(value)...); }, values);
}

template <typename... T>
nb::object made(std::tuple<T...>& values) {
  return std::apply([](auto&... value) { return nb::make_tuple(made(value)...); }, values);
}

template <typename T>
nb::object made(std::optional<T>& value) {
  return value ? made(*value) : nb::none();
}

template <typename T>
nb::object made(std::map<std::string, T>& values) {
  nb::dict dict;
  for (auto& [key, value] : values) dict[made(key)] = made(value);
  return dict;
}

template <Recorded T>
nb::object made(T& record) {
  static const std::vector<std::string_view> names = words_in(Record<T>::names);
  nb::dict fields;
  auto name = names.begin();
  std::apply([&](auto&... field) { ((fields[made(std::string(*name++))] = made(field)), ...); },
             Record<T>::fields(record));
  return dataclass(Record<T>::name).attr("_from_fields")(fields);
}

/// The callable is borrowed, so the function must not outlast the call that it was given to.
template <typename Result, typename... Parameters>
void read(Given given, std::function<Result(Parameters...)>& to) {
  if (given.value.is_none()) return;
  to = [given](std::decay_t<Parameters>... arguments) {
    const nb::gil_scoped_acquire gil;
    Result result{};
    read({given.value(made(arguments)...), given.name}, result);
    return result;
  };
}

template <typename T>
void read(Given given, std::optional<T>& to) {
  if (!given.value.is_none()) read(given, to.emplace());
}

template <typename T>
void read(Given given, std::vector<T>& to) {
  if constexpr (std::same_as<T, std::string> || std::same_as<T, Activation>) {  // one alone is a list of one
    if (!given.is_list()) return read(given, to.emplace_back());
  }
  for (const nb::handle item : given.items()) read({item, given.name}, to.emplace_back());
}

template <typename T, std::size_t count>
void read(Given given, std::array<T, count>& to) {
  if (std::same_as<std::array<T, count>, Extent> && !given.is_list()) {  // a square
    for (T& side : to) read(given, side);
    return;
  }
  const nb::list items = given.items();
  if (items.size() != count) given.refuse(std::to_string(count) + " numbers", PyExc_ValueError);
  for (std::size_t i = 0; i < count; ++i) read({nb::object(items[i]), given.name}, to[i]);
}

template <typename T>
void read(Given given, std::map<std::string, T>& to) {
  if (!nb::isinstance<nb::dict>(given.value)) given.refuse("a dict");
  for (const auto [key, value] : nb::borrow<nb::dict>(given.value)) {
    std::string name;
    read({key, given.name}, name);
    read({value, name}, to[name]);
  }
}

/// A field that is missing or None keeps its default.
template <Recorded T>
void read(Given given, T& to) {
  static const std::vector<std::string_view> names = words_in(Record<T>::names);
  const nb::dict fields = fields_in(given, Record<T>::name, Record<T>::names);
  auto name = names.begin();
  const auto read_next = [&](auto& field) {
    const nb::object value = fields.get(nb::str(name->data(), name->size()), nb::none());
    if (!value.is_none()) read({value, *name}, field);
    ++name;
  };
  std::apply([&](auto&... field) { (read_next(field), ...); }, Record<T>::fields(to));
}

}  // namespace fascicle::python
