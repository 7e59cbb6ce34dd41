#pragma once

#include <nanobind/nanobind.h>

namespace fascicle::python {

/// Adds the functions that read neat-python's genomes.
void define_genomes(nanobind::module_& module);

}  // namespace fascicle::python
