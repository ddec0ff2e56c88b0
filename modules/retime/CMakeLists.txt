neap_module(retime neap_core neap_io ${CMAKE_DL_LIBS})
target_compile_options(neap_retime PRIVATE -fopenmp-simd)

# The shim stands beside the program, which loads it on first use. Without OpenVDB, all else still builds.
option(NEAP_VDB "Build the OpenVDB shim" ON)
if(NOT NEAP_VDB OR NEAP_SANITIZE)
  return()
endif()
find_path(OPENVDB_INCLUDE openvdb/openvdb.h)
find_library(OPENVDB_LIBRARY openvdb)
if(NOT OPENVDB_INCLUDE OR NOT OPENVDB_LIBRARY)
  message(WARNING "OpenVDB was not found, so this Neap will not read or write VDB files")
  return()
endif()
enable_language(CXX)
add_library(neap_vdb MODULE shim/shim.cpp)
# The project's other options are for C.
set_target_properties(neap_vdb PROPERTIES COMPILE_OPTIONS "-O2;-Wall;-Wextra" CXX_STANDARD 17
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(neap_vdb PRIVATE ${PROJECT_SOURCE_DIR}/modules)
target_include_directories(neap_vdb SYSTEM PRIVATE ${OPENVDB_INCLUDE})
target_link_libraries(neap_vdb PRIVATE ${OPENVDB_LIBRARY} tbb Imath)
neap_part(neap_vdb)
