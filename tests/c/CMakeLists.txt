pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
get_property(modules GLOBAL PROPERTY NEAP_MODULES)

add_library(test_support STATIC EXCLUDE_FROM_ALL support.c)
target_link_libraries(test_support PUBLIC ${modules} PkgConfig::CMOCKA)

add_custom_target(c_tests)
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(c_tests ${name})
endforeach()

# For the warnings and the linters. install_spec.lua builds the examples as their readers would, and runs them.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*/*.c)
add_library(examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_include_directories(examples PRIVATE ${PROJECT_BINARY_DIR}/include ${LUAJIT_INCLUDE_DIRS})
add_dependencies(c_tests examples)

# Likewise. The benchmarks' own scripts build them for use.
add_library(benchmarks OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/scripts/bench/kernels.c
                                               ${PROJECT_SOURCE_DIR}/scripts/bench/sph_gpu.c)
target_include_directories(benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/modules)
target_compile_options(benchmarks PRIVATE -fopenmp)
add_dependencies(c_tests benchmarks)

add_library(faults MODULE faults.c)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
if(NOT NEAP_SANITIZE)
  add_dependencies(neap faults)
endif()

add_library(fuzz_harness OBJECT EXCLUDE_FROM_ALL ../fuzz/harness.c)
target_include_directories(fuzz_harness PRIVATE ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR}/modules)
target_include_directories(fuzz_harness SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIRS} ${HDF5_INCLUDE_DIRS})
