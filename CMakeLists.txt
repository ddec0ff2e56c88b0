cmake_minimum_required(VERSION 3.20)
project(neap VERSION 0.1.0 LANGUAGES C)

option(NEAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(NEAP_WERROR "Treat warnings as errors" "$ENV{NEAP_WERROR}")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-fno-math-errno -fno-trapping-math -ffp-contract=fast
                    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2)
if(NEAP_WERROR)
  add_compile_options(-Werror)
endif()
if(NEAP_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  # Forced inlining makes the kernels five times as slow to instrument.
  add_compile_definitions(always_inline=unused)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options(-O3 -g1)
endif()

find_package(PkgConfig REQUIRED)
include(GNUInstallDirs)
include(cmake/Module.cmake)

add_subdirectory(modules/core)
add_subdirectory(modules/gpu)
add_subdirectory(modules/geometry)
add_subdirectory(modules/bodies)
add_subdirectory(modules/dynamics)
add_subdirectory(modules/fused)
add_subdirectory(modules/grid)
add_subdirectory(modules/particles)
add_subdirectory(modules/liquid)
add_subdirectory(modules/io)
add_subdirectory(modules/render)
add_subdirectory(modules/nn)
add_subdirectory(modules/optim)
add_subdirectory(modules/retime)

add_subdirectory(runtime)
add_subdirectory(tests/c)

include(cmake/Install.cmake)
include(cmake/Package.cmake)
