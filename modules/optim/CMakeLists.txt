neap_module(optim neap_core)
