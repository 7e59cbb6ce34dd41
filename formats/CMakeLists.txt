find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(LIBCSV csv REQUIRED)
find_library(LIBSTB stb REQUIRED)

# A network that is written as C takes its formulas from this text.
set(formulas steps.h indexing.h activations.h neurons.h links.h pools.h)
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
    input_file.cpp output_file.cpp text.cpp json.cpp
    model.cpp short_form.cpp network_json_fields.cpp network_json_read.cpp network_json_write.cpp safetensors.cpp
    ann_lines.cpp ann_faults.cpp ann_read.cpp ann_write.cpp
    fault_json.cpp fann_activations.cpp fann_net_read.cpp fann_net_write.cpp
    idx.cpp image_read.cpp image_write.cpp prepare/idx_source.cpp prepare/image_source.cpp
    table.cpp table_writer.cpp csv_read.cpp csv_layout.cpp csv_numbers.cpp csv_write.cpp npy.cpp
    swf.cpp
    fis.cpp fld.cpp fann_data.cpp samples.cpp train_parameters.cpp
    prepare/data_reader.cpp prepare/columns.cpp prepare/classes.cpp prepare/split.cpp prepare/scaling.cpp
    prepare/class_rows.cpp prepare/rebalance.cpp
    c/formulas.cpp c/literals.cpp c/source.cpp c/steps.cpp ${CMAKE_CURRENT_BINARY_DIR}/formula_text.cpp
  USES engine topologies
  LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json ${LIBCSV} ${LIBSTB})
