# Only the headers are needed: the library is opened at run time.
find_path(OPENCL_HEADERS CL/cl.h)
if(FASCICLE_OPENCL AND OPENCL_HEADERS)
  fascicle_part(opencl SOURCES backend.cpp USES engine gpu)
  target_include_directories(fascicle_opencl SYSTEM PRIVATE ${OPENCL_HEADERS})
endif()
