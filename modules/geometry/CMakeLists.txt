neap_module(geometry neap_core)
neap_publish(geometry geometry)
