#include "python/convert.hpp"

#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "python/dlpack.hpp"

namespace fascicle::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <typename Whole>
void read_whole(Given given, Whole& to) {
  if (PyIndex_Check(given.value.ptr()) == 0) given.refuse("a whole number");
  if (nb::try_cast(checked(PyNumber_Index(given.value.ptr())), to)) return;
  using Limits = std::numeric_limits<Whole>;
  given.refuse(fmt::format("from {} to {}", Limits::min(), Limits::max()), PyExc_ValueError);
}

/// Lets a function of fascicle._libraries check the array, and make it contiguous and of this type.
template <typename Number, typename Item>
void read_array(Given given, const char* converter, std::vector<Item>& to) {
  const nb::object array =
      nb::module_::import_("fascicle._libraries").attr(converter)(given.value, made(std::string(given.name)));
  const auto numbers = nb::cast<nb::ndarray<const Number, nb::c_contig, nb::device::cpu>>(array, false);
  to.resize(numbers.nbytes() / sizeof(Item));
  if (!to.empty()) std::memcpy(to.data(), numbers.data(), numbers.nbytes());
}

template <typename Number, typename Item>
nb::object numpy_array(std::vector<Item>& items, std::initializer_list<std::size_t> shape) {
  items.reserve(1);  // NumPy wants an address even for nothing
  auto* const owned = new std::vector<Item>(std::move(items));
  const nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<Item>*>(vector); });
  return nb::cast(nb::ndarray<nb::numpy, Number>(owned->data(), shape, owner));
}

}  // namespace

void Given::refuse(std::string_view expected, PyObject* kind) const {
  const nb::str shown(nb::module_::import_("reprlib").attr("repr")(value));
  PyErr_SetString(kind, fmt::format("{} must be {}, not {}", name, expected, shown.c_str()).c_str());
  throw nb::python_error();
}

bool Given::is_list() const {
  return nb::hasattr(value, "__iter__") && !nb::isinstance<nb::str>(value) && !nb::isinstance<nb::dict>(value);
}

nb::list Given::items() const {
  if (!is_list()) refuse("a list");
  return nb::borrow<nb::list>(checked(PySequence_List(value.ptr())));
}

std::vector<std::string_view> words_in(std::string_view list) {
  std::vector<std::string_view> words;
  for (std::size_t first = 0, end = 0; first < list.size(); first = end + 2) {
    end = std::min(list.find(", ", first), list.size());
    words.push_back(list.substr(first, end - first));
  }
  return words;
}

nb::object dataclass(const char* name) { return nb::module_::import_("fascicle").attr(name); }

nb::dict fields_in(Given given, const char* record, std::string_view names) {
  nb::object fields = nb::borrow(given.value);
  if (record == std::string_view(Record<Activation>::name)) {  // also as JSON writes it
    if (nb::isinstance<nb::str>(fields)) fields = dataclass(record)(fields);
    if (nb::isinstance<nb::dict>(fields)) fields = dataclass(record)(**fields);
  }
  if (!nb::isinstance<nb::dict>(fields)) {
    if (!nb::isinstance(fields, dataclass(record))) given.refuse(fmt::format("of the type {}", record));
    fields = fields.attr("_fields")();
  }
  const std::vector<std::string_view> known = words_in(names);
  for (const nb::handle key : fields) {
    const nb::str word(key);
    if (std::ranges::count(known, word.c_str()) > 0) continue;
    throw nb::type_error(fmt::format("{} has no \"{}\"; it has {}", record, word.c_str(), names).c_str());
  }
  return nb::borrow<nb::dict>(fields);
}

std::size_t choice_in(Given given, std::string_view choices) {
  std::string word;
  read(given, word);
  const std::vector<std::string_view> words = words_in(choices);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) given.refuse(fmt::format("one of {}", choices), PyExc_ValueError);
  return found - words.begin();
}

void read(Given given, bool& to) {
  if (PyNumber_Check(given.value.ptr()) == 0) given.refuse("True or False");
  to = static_cast<bool>(nb::bool_(given.value));
}

void read(Given given, int& to) { read_whole(given, to); }

void read(Given given, std::size_t& to) { read_whole(given, to); }

void read(Given given, double& to) {
  if (!nb::try_cast(given.value, to)) given.refuse("a number");
}

void read(Given given, float& to) {
  double number = 0;
  read(given, number);
  to = static_cast<float>(number);
}

void read(Given given, std::string& to) {
  if (!nb::isinstance<nb::str>(given.value)) given.refuse("a string");
  const auto bytes = nb::borrow<nb::bytes>(given.value.attr("encode")("utf-8", "surrogateescape"));
  to.assign(bytes.c_str(), bytes.size());
}

void read(Given given, std::filesystem::path& to) {
  const auto bytes = nb::borrow<nb::bytes>(nb::module_::import_("os").attr("fsencode")(given.value));
  if (std::strlen(bytes.c_str()) != bytes.size()) given.refuse("a name without a null character", PyExc_ValueError);
  to = bytes.c_str();
}

void read(Given given, std::vector<float>& to) { read_array<float>(given, "host_floats", to); }

void read(Given given, Pairs& to) { read_array<std::uint32_t>(given, "host_pairs", to); }

void read(Given given, RowList& to) { read_array<std::uint32_t>(given, "host_rows", to); }

void read(Given given, Setting& to) {
  if (!given.is_list()) return read(given, to.values.front());
  to.values.clear();
  read(given, to.values);
  to.spread = nb::isinstance<nb::tuple>(given.value) && to.values.size() == 2;
}

void read(Given given, MutableView& to) {
  if (!given.value.is_none()) to = nb::cast<const DlpackView&>(given.value).view;
}

void read(Given given, std::optional<Environment>& to) { to = nb::cast<const Environment&>(given.value); }

void read(Given given, View& to) {
  MutableView view;
  read(given, view);
  to = view;
}

nb::object made(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object made(std::filesystem::path& file) {
  if (file.empty()) return nb::none();
  return nb::module_::import_("pathlib").attr("Path")(checked(PyUnicode_DecodeFSDefault(file.c_str())));
}

nb::object made(std::vector<float>& values) { return numpy_array<float>(values, {values.size()}); }

nb::object made(std::vector<std::uint32_t>& counts) { return numpy_array<std::uint32_t>(counts, {counts.size()}); }

nb::object made(Pairs& pairs) { return numpy_array<std::uint32_t>(pairs, {pairs.size(), 2}); }

nb::object made(Setting& setting) {
  if (setting.spread) return nb::tuple(made(setting.values));
  return setting.values.size() == 1 ? made(setting.values.front()) : made(setting.values);
}

}  // namespace fascicle::python
