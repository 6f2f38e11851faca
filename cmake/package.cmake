# What `cmake --install` and CPack ship. Every path in it is relative, so an installed tree may move.
include(CMakePackageConfigHelpers)

install(TARGETS weft EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(layer engine runtime frontend)
  install(DIRECTORY ${layer}/include/weft TYPE INCLUDE)
endforeach()

# The library's own dependencies are private, so the exported target is all that find_package needs.
install(EXPORT weft NAMESPACE weft:: FILE weft-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weft-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weft)

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH include_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH lib_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(WEFT_BUILD_PROGRAM)
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(weft_program PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
  install(TARGETS weft_program)
endif()

if(PROJECT_IS_TOP_LEVEL)
  install(DIRECTORY docs/ TYPE DOC)

  # The notices of what is linked in statically or carried, as Debian has them.
  if(SKBUILD)
    set(packages llvm-19-dev nlohmann-json3-dev libsleef-dev libfmt-dev libminizip-dev libzstd-dev)
    set(notices DESTINATION weft/notices COMPONENT wheel)
  else()
    set(packages llvm-19-dev nlohmann-json3-dev libcli11-dev)
    set(notices DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices)
  endif()
  foreach(package IN LISTS packages)
    install(FILES /usr/share/doc/${package}/copyright ${notices} RENAME ${package} OPTIONAL)
  endforeach()
  # pocketfft's is the first comment of its header.
  file(READ ${POCKETFFT_INCLUDE_DIR}/pocketfft_hdronly.h pocketfft LIMIT 4096)
  string(REGEX REPLACE "\\*/.*" "*/\n" pocketfft "${pocketfft}")
  file(WRITE ${PROJECT_BINARY_DIR}/notices/pocketfft "${pocketfft}")
  install(FILES ${PROJECT_BINARY_DIR}/notices/pocketfft ${notices})
  if(WEFT_BUILD_PYTHON)
    install(FILES ${WEFT_NANOBIND_NOTICE} ${notices} RENAME nanobind)
  endif()

  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Weft maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its C++ and C headers, and the weft program.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3) # For the prompt.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
