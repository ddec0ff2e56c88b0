neap_module(particles neap_core neap_geometry neap_gpu)
target_compile_options(neap_particles PRIVATE -fopenmp-simd)
