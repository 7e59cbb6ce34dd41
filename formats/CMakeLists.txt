find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(LIBCSV csv REQUIRED)
find_library(LIBMINIZIP minizip REQUIRED)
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
    models/short_form.cpp models/train_parameters.cpp models/mean_network.cpp
    models/neat.cpp models/neat_json.cpp models/fault_kind.cpp
    data/cell.cpp data/csv_layout.cpp data/csv_numbers.cpp data/csv_read.cpp data/csv_write.cpp data/fann_data.cpp
    data/fld.cpp data/frame.cpp data/idx.cpp data/image_read.cpp data/image_write.cpp data/npy.cpp data/npz.cpp
    data/samples.cpp data/swf.cpp data/table.cpp data/table_writer.cpp
    prepare/class_rows.cpp prepare/classes.cpp prepare/column_kinds.cpp prepare/column_names.cpp prepare/columns.cpp
    prepare/data_reader.cpp prepare/encoder.cpp prepare/idx_source.cpp prepare/image_source.cpp prepare/rebalance.cpp
    prepare/figure.cpp prepare/scaling.cpp prepare/split.cpp prepare/survey.cpp prepare/table_source.cpp
    c/encoder.cpp c/formulas.cpp c/literals.cpp c/source.cpp c/steps.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/formula_text.cpp
  USES engine topologies
  LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json ${LIBCSV} ${LIBMINIZIP} ${LIBSTB})

add_subdirectory(onnx)
