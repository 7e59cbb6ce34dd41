find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(LIBCSV csv REQUIRED)
find_library(LIBSTB stb REQUIRED)

# A network that is written as C takes its formulas from this text.
set(formulas steps.h indexing.h activations.h arithmetic.h neurons.h contractions.h pools.h)
list(TRANSFORM formulas PREPEND ../engine/formulas/)
set(formula_text "")
foreach(file c/dialect.h ${formulas})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND formula_text "${text}")
endforeach()
file(CONFIGURE OUTPUT formula_text.cpp @ONLY CONTENT [[#include "formats/c/code.hpp"
const char* const fascicle::formats::c::formula_text = R"formulas(@formula_text@)formulas";
]])

fascicle_part(formats
  SOURCES
    io/input_file.cpp io/json.cpp io/output_file.cpp io/text.cpp
    models/ann_faults.cpp models/ann_lines.cpp models/ann_read.cpp models/ann_write.cpp models/fann_activations.cpp
    models/fann_net_read.cpp models/fann_net_write.cpp models/fault_json.cpp models/fis.cpp models/model.cpp
    models/network_json_fields.cpp models/network_json_read.cpp models/network_json_write.cpp models/safetensors.cpp
    models/short_form.cpp models/train_parameters.cpp
    models/neat.cpp models/neat_json.cpp
    data/csv_layout.cpp data/csv_numbers.cpp data/csv_read.cpp data/csv_write.cpp data/fann_data.cpp data/fld.cpp
    data/idx.cpp data/image_read.cpp data/image_write.cpp data/npy.cpp data/samples.cpp data/swf.cpp data/table.cpp
    data/table_writer.cpp
    prepare/class_rows.cpp prepare/classes.cpp prepare/columns.cpp prepare/data_reader.cpp prepare/idx_source.cpp
    prepare/image_source.cpp prepare/rebalance.cpp prepare/scaling.cpp prepare/split.cpp
    c/formulas.cpp c/literals.cpp c/source.cpp c/steps.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/formula_text.cpp
  USES engine topologies
  LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json ${LIBCSV} ${LIBSTB})
