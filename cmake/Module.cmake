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
  if(NEAP_FUZZ AND NOT name MATCHES "^(core|geometry|io)$")
    # No parser reaches the others, and their kernels take minutes to instrument.
    add_compile_options(-O0 -fno-sanitize=all)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  file(GLOB kernels CONFIGURE_DEPENDS kernels/*.c)
  add_library(neap_${name} STATIC ${sources})
  target_include_directories(neap_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/modules>)
  target_link_libraries(neap_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY NEAP_MODULES neap_${name})
  # The compiler does not report the files that NEAP_EMBED takes in.
  foreach(source IN LISTS sources)
    file(STRINGS ${source} embeds REGEX "^NEAP_EMBED")
    if(embeds)
      file(GLOB_RECURSE texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/modules/*.h ${PROJECT_SOURCE_DIR}/modules/*.cl)
      set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${texts}")
    endif()
  endforeach()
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

# neap_stage_header(FILE NAME) makes the installed form of a header, <neap/NAME>, which includes others likewise.
function(neap_stage_header file name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "#include \"([^\"]*)\"" "#include <neap/\\1>" text "${text}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/neap/${name} CONTENT "@text@" @ONLY)
endfunction()

# neap_publish(NAME HEADERS...) installs a module as Neap::NAME. What these headers declare is kept for ever.
function(neap_publish name)
  set_target_properties(neap_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY NEAP_PUBLIC_MODULES neap_${name})
  foreach(header IN LISTS ARGN)
    neap_stage_header(${CMAKE_CURRENT_SOURCE_DIR}/${header}.h ${name}/${header}.h)
  endforeach()
endfunction()

# neap_part(TARGET) names a shared library that the program loads, and that is installed beside it.
function(neap_part target)
  set_property(GLOBAL APPEND PROPERTY NEAP_PARTS ${target})
endfunction()
