# Defines what scripts.hpp declares.
# Redis has no `require`, so each module becomes a field of a table, and a line of `--` ends it.

function(read_lua name variable)
  ratewell_read(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.lua text)
  # A script is sent whole after every restart or flush of Redis; comments need not be.
  string(REGEX REPLACE "(^|\n) *--[^\n]*" "\\1" text "${text}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

set(modules "")
file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/modules/*.lua)
foreach(file ${files})
  cmake_path(GET file STEM module)
  read_lua(modules/${module} text)
  string(APPEND modules "${module} = function(...)\n${text}end,\n--\n")
endforeach()
ratewell_embed(ratewell_store ratewell::redis::lua_modules "${modules}")

foreach(main batch single_log single_value)
  read_lua(${main} text)
  ratewell_embed(ratewell_store ratewell::redis::${main}_main "${text}")
endforeach()
foreach(script probe heartbeat overrides bulletin)
  read_lua(${script} text)
  ratewell_embed(ratewell_store ratewell::redis::${script}_script "${text}")
endforeach()
