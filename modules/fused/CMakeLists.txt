neap_module(fused neap_core)
