find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(HDF5 REQUIRED hdf5)

# Debian's shared HDF5 brings curl and thirty more libraries, which would be loaded at every start.
find_library(HDF5_LIBRARY NAMES libhdf5.a hdf5 HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
find_library(SZIP_LIBRARY sz REQUIRED)

neap_module(io neap_core ${HDF5_LIBRARY} ${SZIP_LIBRARY} PNG::PNG ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(neap_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
