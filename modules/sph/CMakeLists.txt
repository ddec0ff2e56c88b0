neap_module(sph neap_core neap_gpu neap_particles)
