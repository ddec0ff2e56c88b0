pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
neap_embed(${embedded} runtime/lua/neap/*.lua scenes/*.lua scripts/experiments/*.lua models/*.json)

file(GLOB bindings CONFIGURE_DEPENDS bind/*.c)
add_executable(neap ${bindings} ${embedded} host/host.c host/interrupt.c host/library.c)
if(NEAP_FUZZ)
  target_link_libraries(neap PRIVATE fuzz_harness -fsanitize=fuzzer)
else()
  target_sources(neap PRIVATE host/main.c)
endif()
get_property(modules GLOBAL PROPERTY NEAP_MODULES)
# Whole, so that a name which two modules define is an error and not a silent choice.
target_link_libraries(neap PRIVATE -Wl,--whole-archive ${modules} -Wl,--no-whole-archive PkgConfig::LUAJIT PkgConfig::CJSON)
target_include_directories(neap PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(neap PRIVATE NEAP_VERSION="${PROJECT_VERSION}")
set_target_properties(neap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Extensions take the modules' functions from the program.
target_link_options(neap PRIVATE LINKER:--export-dynamic-symbol=neap_*)
neap_stage_header(${CMAKE_CURRENT_SOURCE_DIR}/bind/extension.h extension.h)
if(TARGET neap_vdb)
  add_dependencies(neap neap_vdb)
endif()

# This library has to run before libgomp does, and libraries initialise in the reverse of their link order.
# Behind an interface target it follows what the modules bring in.
add_library(neap_environment SHARED host/environment.c)
neap_part(neap_environment)
add_library(neap_linked_last INTERFACE)
target_link_libraries(neap_linked_last INTERFACE -Wl,--no-as-needed neap_environment)
target_link_libraries(neap PRIVATE neap_linked_last)

# Parts that the program loads only when it needs them: ZeroMQ alone brings a dozen libraries.
pkg_check_modules(EDITOR REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(JUPYTER REQUIRED IMPORTED_TARGET libzmq libsodium libcjson)
foreach(name editor jupyter)
  string(TOUPPER ${name} libraries)
  add_library(neap_${name} MODULE host/${name}.c)
  target_link_libraries(neap_${name} PRIVATE PkgConfig::LUAJIT PkgConfig::${libraries})
  add_dependencies(neap neap_${name})
  neap_part(neap_${name})
endforeach()
