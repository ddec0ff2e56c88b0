# oneDNN's own CMake package insists on OpenCL's headers, which its processor engine does not need.
find_library(ONEDNN_LIBRARY dnnl REQUIRED)

neap_module(nn neap_core ${ONEDNN_LIBRARY})
neap_publish(nn batch_norm convolution upsample)
