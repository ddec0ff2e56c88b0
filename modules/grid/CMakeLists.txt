neap_module(grid neap_core neap_geometry)
