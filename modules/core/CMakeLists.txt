find_package(OpenMP REQUIRED COMPONENTS C)

# Debian's alternatives prefer the pthread build of OpenBLAS, whose threads would fight OpenMP's.
# Linking the OpenMP build by its full path puts its folder on the RPATH.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(OPENBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)

neap_module(core OpenMP::OpenMP_C ${OPENBLAS_LIBRARY} m)
target_include_directories(neap_core SYSTEM PRIVATE ${OPENBLAS_INCLUDE})
neap_publish(core elementwise error layout matmul memory random reduce search svd tape tensor threads)
