neap_module(geometry neap_core)
