#pragma once

#include <nanobind/nanobind.h>

#include "fascicle/array.hpp"

namespace fascicle::python {

/// Another library's contiguous floats, seen through DLPack and kept alive. In Python it is `_core.View`.
struct DlpackView {
  nanobind::object owner;
  nanobind::tuple shape;
  MutableView view;  ///< flat if the shape has no axis or more than three
  int card = -1;     ///< CUDA's number for its device; -1 on the host
};

void define_views(nanobind::module_& module);

}  // namespace fascicle::python
