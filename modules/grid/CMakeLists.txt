neap_module(grid neap_core neap_geometry)
neap_publish(grid advect calculus diffuse frame grid poisson project resample sides solids sources)
