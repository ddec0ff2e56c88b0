neap_module(render neap_core neap_io)
