# What `cmake --install` gives: to a wheel, to the checkout, or else to a system.

# The package loads the library from its own folder. A wheel can hold no link to it.
function(install_for_python folder)
  install(PROGRAMS $<TARGET_FILE:tilesan> DESTINATION ${folder} RENAME libtilesan.so ${ARGN})
endfunction()

if(SKBUILD)
  install_for_python(tilesan)
  if(SKBUILD_STATE STREQUAL "editable")
    install_for_python(${PROJECT_SOURCE_DIR}/python/tilesan)
  endif()
  install(TARGETS tilesan-replay RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

install_for_python(tilesan COMPONENT python EXCLUDE_FROM_ALL)

# Each part finds the others by a relative path, so the tree may be moved.
include(GNUInstallDirs)
set(lib ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${lib})
file(RELATIVE_PATH pkgconfig_to_prefix ${lib}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${lib})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(tilesan-replay PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
configure_file(cmake/tilesan.pc.in tilesan.pc @ONLY)

install(TARGETS tilesan tilesan-replay)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/tilesan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
