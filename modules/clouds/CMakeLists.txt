neap_module(clouds neap_core neap_gpu neap_particles)
