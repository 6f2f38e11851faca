# Drops the inherited flags that would change Weft's results, tie it to one processor, or take away its exceptions.
# This holds for Weft's folders alone, so a parent project keeps its own. Dropping a flag, unlike countering it, also
# keeps the linker from adding the start-up code that flushes subnormals in the whole process.
set(flag_value "=[a-z0-9_+-]+(,[a-z0-9][a-z0-9-]*)?")
set(foreign_flags
    "-f(fast|associative|reciprocal)-math" -ffinite-math-only -funsafe-math-optimizations -fapprox-func
    "-fno-(signed-zeros|trapping-math|honor-nans|honor-infinities|exceptions|rtti)"
    "-f(fp-model|fp-contract|fp-eval-method|denormal-fp-math|excess-precision)${flag_value}"
    "-fcx-[a-z-]+" -fsingle-precision-constant
    "-m(arch|fpmath)${flag_value}" "-m(avx|fma|f16c|sse[34]|ssse3|recip|daz-ftz|pc32|pc64)[a-z0-9.=-]*")

function(weft_drop_foreign_flags variable)
  string(REPLACE -Ofast -O2 flags "${${variable}}")
  foreach(flag IN LISTS foreign_flags)
    string(REGEX REPLACE "(^|[ ;:,])${flag}" "\\1" flags "${flags}")
  endforeach()
  set(${variable} "${flags}" PARENT_SCOPE)
endfunction()

string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" configurations)
foreach(tool C CXX EXE_LINKER SHARED_LINKER)
  weft_drop_foreign_flags(CMAKE_${tool}_FLAGS)
  foreach(configuration ${configurations})
    weft_drop_foreign_flags(CMAKE_${tool}_FLAGS_${configuration})
  endforeach()
endforeach()

foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  weft_drop_foreign_flags(options)
  set_property(DIRECTORY PROPERTY ${property} ${options})
endforeach()

# What came through add_definitions and link_libraries.
remove_definitions(-Ofast -ffast-math -ffinite-math-only -funsafe-math-optimizations -march=native)
set_property(DIRECTORY PROPERTY LINK_LIBRARIES)
