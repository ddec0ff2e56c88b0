neap_module(particles neap_core neap_geometry)
