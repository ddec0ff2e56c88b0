# neap_embed(OUTPUT PATTERNS...) writes a C file that holds the matching files, by their paths in the source tree.
# The assembler reads them in, so editing one rebuilds this file alone. host/library.h declares the table.
function(neap_embed output)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${ARGN})
  set(blobs "")
  set(rows "")
  foreach(path IN LISTS paths)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${path})
    string(MAKE_C_IDENTIFIER "embedded_${name}" symbol)
    string(APPEND blobs "__asm__(\".pushsection .rodata; ${symbol}: .incbin \\\"${path}\\\"; .byte 0; .popsection\");\n"
                        "extern const char ${symbol}[] __attribute__((visibility(\"hidden\")));\n")
    string(APPEND rows "  {\"${name}\", ${symbol}},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} @ONLY
       CONTENT "#include \"host/library.h\"\n@blobs@const HostFile host_files[] = {\n@rows@  {0}};\n")
  set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS "${paths}")
endfunction()
