#include "python/dlpack.hpp"

#include <fmt/format.h>
#include <nanobind/ndarray.h>

#include <span>

#include "python/convert.hpp"

namespace fascicle::python {
namespace {

using Tensor = nb::dlpack::dltensor;
using ReadableArray = nb::ndarray<nb::ro>;
using WritableArray = nb::ndarray<>;

/// DLPack 1's DLPackExchangeAPI: C functions that spare the microseconds of `__dlpack__`. They give 0, or raise.
struct Exchange {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* older;
  const void* allocate;
  const void* export_managed;
  const void* import_managed;
  int (*describe)(void* array, Tensor* out);
  int (*current_stream)(int device_type, std::int32_t device, void** out);
};

const Exchange& exchange_in(nb::handle capsule) {
  const auto* const table = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (table == nullptr) throw nb::python_error();
  if (table->major_version != 1 || table->describe == nullptr) throw nb::type_error("this is not DLPack 1's exchange");
  return *table;
}

std::string name_of(nb::dlpack::dtype type) {
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex"};
  if (type == nb::dtype<bool>()) return "bool";
  return fmt::format("{}{}", type.code < kinds.size() ? kinds[type.code] : "float", type.bits);
}

int card_of(nb::dlpack::device device, const char* name) {
  const int type = device.device_type;
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) return device.device_id;
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return -1;
  throw Error(fmt::format("{} must be on the host or on a CUDA device, not on DLPack's device type {}", name, type));
}

DlpackView dlpack_view(const Tensor& tensor, nb::object owner, const char* name) {
  const int card = card_of(tensor.device, name);
  if (tensor.dtype != nb::dtype<float>()) {
    throw nb::type_error(
        fmt::format("{} must be float32 to be used in place, not {}", name, name_of(tensor.dtype)).c_str());
  }
  const std::span sizes(tensor.shape, tensor.ndim);
  std::int64_t count = 1;
  bool contiguous = true;
  for (std::size_t axis = sizes.size(); axis-- > 0; count *= sizes[axis]) {
    contiguous &= sizes[axis] == 1 || tensor.strides == nullptr || tensor.strides[axis] == count;
  }
  char* const address = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (count > 0 && (!contiguous || reinterpret_cast<std::uintptr_t>(address) % sizeof(float) != 0)) {
    throw Error(fmt::format("{} must be contiguous and row-major to be used in place; give a copy that is", name));
  }
  if (count > 0 && tensor.data == nullptr) throw Error(fmt::format("{} must be in memory, and not only a shape", name));

  nb::list axes;
  for (const std::int64_t size : sizes) axes.append(size);
  const auto size = [&](std::size_t axis) { return static_cast<std::size_t>(sizes[axis]); };
  const Shape shape = sizes.size() == 3   ? Shape{size(0), size(1), size(2)}
                      : sizes.size() == 2 ? Shape{size(0), size(1)}
                                          : Shape{static_cast<std::size_t>(count)};
  const MutableView view(reinterpret_cast<float*>(address), shape, card < 0 ? Memory::host : Memory::cuda);
  return {std::move(owner), nb::tuple(axes), view, card};
}

/// Of a buffer, of a DLPack capsule, or of an array that gives a capsule with no arguments.
template <typename Imported>
DlpackView view_of(nb::handle source, const char* name) {
  auto array = std::make_unique<Imported>();
  if (!nb::try_cast(source, *array, false)) {
    if (ReadableArray readable; nb::try_cast(source, readable, false))
      throw Error(fmt::format("{} must be writable, and is read-only", name));
    Given{source, name}.refuse("an array of float32");
  }
  const Tensor tensor{const_cast<void*>(array->data()),         {array->device_type(), array->device_id()},
                      static_cast<int>(array->ndim()),          array->dtype(),
                      const_cast<int64_t*>(array->shape_ptr()), const_cast<int64_t*>(array->stride_ptr())};
  return dlpack_view(
      tensor, nb::capsule(array.release(), [](void* kept) noexcept { delete static_cast<Imported*>(kept); }), name);
}

DlpackView exchanged_view(nb::handle exchange, nb::handle array, const char* name) {
  Tensor tensor;
  if (exchange_in(exchange).describe(array.ptr(), &tensor) != 0) throw nb::python_error();
  return dlpack_view(tensor, nb::borrow(array), name);
}

std::uintptr_t exchanged_stream(nb::handle exchange, int card) {
  void* stream = nullptr;
  if (exchange_in(exchange).current_stream(nb::device::cuda::value, card, &stream) != 0) throw nb::python_error();
  return reinterpret_cast<std::uintptr_t>(stream);
}

DlpackView with_patches(const DlpackView& images, nb::handle given) {
  Patches patches;
  read({given, "patches"}, patches);
  const View view = patches_of(images.view, patches);
  DlpackView seen = images;
  seen.view.shape = view.shape;
  seen.view.patches = view.patches;
  nb::list axes;
  for (std::size_t axis = 0; axis < view.shape.rank(); ++axis) axes.append(view.shape[axis]);
  seen.shape = nb::tuple(axes);
  return seen;
}

bool overlap(const DlpackView& a, const DlpackView& b) {
  const auto first = [](const DlpackView& array) { return reinterpret_cast<std::uintptr_t>(array.view.data); };
  const auto end = [&](const DlpackView& array) { return first(array) + array.view.shape.count() * sizeof(float); };
  return a.card == b.card && std::max(first(a), first(b)) < std::min(end(a), end(b));
}

}  // namespace

void define_views(nb::module_& module) {
  nb::class_<DlpackView>(module, "View")
      .def_ro("shape", &DlpackView::shape)
      .def_ro("card", &DlpackView::card)
      .def("patches", with_patches)
      .def("overlaps", overlap);
  module.def("view", view_of<ReadableArray>)
      .def("writable_view", view_of<WritableArray>)
      .def("exchanged_view", exchanged_view)
      .def("exchanged_stream", exchanged_stream);
}

}  // namespace fascicle::python
