neap_module(snow neap_core neap_particles)
