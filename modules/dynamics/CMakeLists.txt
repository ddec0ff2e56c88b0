# Nothing that takes the dolphin's wide vectors is exported, so the convention for passing them cannot matter.
add_compile_options(-Wno-psabi)
neap_module(dynamics neap_core neap_bodies)
# Inlined into the unrolled formulas, the trace's branches take minutes to compile.
set_source_files_properties(backward.c PROPERTIES COMPILE_OPTIONS "-O1;-fno-inline")
