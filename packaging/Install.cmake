# What `make install` and `make package` hold.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The installed library is shared and exports only our names, so that its users need none of the
# packages that it is built from, and may have other versions of them.
add_library(ratewell_shared SHARED)
foreach(layer base algorithms io model store rules limiter)
  target_sources(ratewell_shared PRIVATE $<TARGET_OBJECTS:ratewell_${layer}>)
endforeach()
target_link_libraries(ratewell_shared PRIVATE ratewell_limiter)
target_link_options(ratewell_shared PRIVATE
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_compile_features(ratewell_shared INTERFACE cxx_std_20)
set_target_properties(ratewell_shared PROPERTIES
  OUTPUT_NAME ratewell EXPORT_NAME ratewell LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ratewell)
install(TARGETS ratewell_shared EXPORT ratewell INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT ratewell NAMESPACE ratewell:: FILE ratewell-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ratewell-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ratewell-config-version.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE includes_from_libraries)
configure_file(packaging/ratewell.pc.in ratewell.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ratewell.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT RATEWELL_BUILD_PROGRAM)
  return()
endif()

install(TARGETS ratewell_program)
install(FILES ${PROJECT_BINARY_DIR}/ratewell.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY deploy docs examples TYPE DOC)

include(${CMAKE_CURRENT_LIST_DIR}/portable/Portable.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/debian/Package.cmake)
