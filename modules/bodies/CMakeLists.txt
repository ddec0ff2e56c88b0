neap_module(bodies neap_core)
