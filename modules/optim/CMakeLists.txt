neap_module(optim neap_core)
neap_publish(optim update)
