neap_module(gpu neap_core ${CMAKE_DL_LIBS})
