# The Debian package: all that is installed, with a service and its settings.

set(here ${CMAKE_CURRENT_LIST_DIR})
set(only_in_package COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${here}/ratewell.service DESTINATION /lib/systemd/system ${only_in_package})
install(FILES ${here}/rules.yaml DESTINATION /etc/ratewell ${only_in_package})
install(FILES ${here}/settings.env DESTINATION /etc/ratewell ${only_in_package}
  PERMISSIONS OWNER_READ OWNER_WRITE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ratewell project")
set(CPACK_PACKAGE_DESCRIPTION
  "A rate limit server for HTTP, Envoy and Redis clients, with its command and C++ library.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS redis-server)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${here}/conffiles ${here}/postinst ${here}/postrm ${here}/prerm ${here}/triggers)
include(CPack)
