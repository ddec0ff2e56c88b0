# Instruction sets that kernels are compiled for. core/isa.h chooses among them at start-up.
set(NEAP_ISAS baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND NEAP_ISAS avx2 avx512)
endif()
set(NEAP_FLAGS_avx2 -mavx2 -mfma -mtune=skylake)
set(NEAP_FLAGS_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mtune=skylake-avx512
                      -mprefer-vector-width=512)

# neap_module(NAME [LIBRARIES...]) makes the library neap_NAME from the current folder.
# The files in its kernels/ folder are compiled once per instruction set.
function(neap_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  file(GLOB kernels CONFIGURE_DEPENDS kernels/*.c)
  add_library(neap_${name} STATIC ${sources})
  target_include_directories(neap_${name} PUBLIC ${PROJECT_SOURCE_DIR}/modules)
  target_link_libraries(neap_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY NEAP_MODULES neap_${name})
  if(NOT kernels)
    return()
  endif()
  foreach(isa IN LISTS NEAP_ISAS)
    add_library(neap_${name}_${isa} OBJECT ${kernels})
    target_include_directories(neap_${name}_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/modules)
    target_compile_definitions(neap_${name}_${isa} PRIVATE NEAP_KERNEL_ISA=${isa})
    target_compile_options(neap_${name}_${isa} PRIVATE -fopenmp-simd ${NEAP_FLAGS_${isa}})
    target_sources(neap_${name} PRIVATE $<TARGET_OBJECTS:neap_${name}_${isa}>)
  endforeach()
endfunction()
