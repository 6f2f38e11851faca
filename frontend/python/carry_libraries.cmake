# Puts `library`, and those that it needs and a system may lack, beside the wheel's `module`. Each gets a name of its
# own: a process has one library of each name, and a host such as conda's PyTorch needs its newer SLEEF.
set(folder ${CMAKE_INSTALL_PREFIX}/weft)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|z|gcc_s|stdc\\+\\+)\\.so)")

function(patch file)
  execute_process(COMMAND patchelf ${ARGN} ${folder}/${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

foreach(path ${library} ${needed})
  execute_process(COMMAND patchelf --print-soname ${path} OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "^lib" "libweft-" own_name ${name})
  file(COPY_FILE ${path} ${folder}/${own_name})
  patch(${own_name} --set-soname ${own_name})
  # An RPATH, for the reason that the module has one.
  patch(${own_name} --force-rpath --set-rpath $ORIGIN)
  list(APPEND carried ${own_name})
  list(APPEND renames --replace-needed ${name} ${own_name})
endforeach()
foreach(file ${module} ${carried})
  patch(${file} ${renames})
endforeach()
