# Debian packages of the two components. scripts/package makes them.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The Neap authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "workbench for simulating flows and learning them")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME neap)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "Solvers and neural networks that share one tensor, scripted in LuaJIT.")
# dpkg reads the libraries off the binaries, but would accept any build of OpenBLAS. See modules/core/CMakeLists.txt.
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS libopenblas0-openmp)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS "ffmpeg, ocl-icd-libopencl1, opencl-icd")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libneap-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "Headers, static libraries and a CMake package, for programs and stages in C.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "neap (= ${PROJECT_VERSION}), libopenblas-openmp-dev, libdnnl-dev, libluajit-5.1-dev, pkgconf")

include(CPack)
