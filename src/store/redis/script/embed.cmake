# Defines what scripts.hpp declares.
# Redis has no `require`, so each module becomes a function in a table ahead of batch.lua.

function(read_lua name variable)
  ratewell_read(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.lua text)
  # A script is sent whole after every restart or flush of Redis; comments need not be.
  string(REGEX REPLACE "(^|\n) *--[^\n]*" "\\1" text "${text}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

set(batch "local modules = {\n")
foreach(module mul_div bucket fixed_window sliding_window values logs)
  read_lua(${module} text)
  string(APPEND batch "${module} = function(...)\n${text}end,\n")
endforeach()
read_lua(batch text)
string(APPEND batch "}\n${text}")
string(SHA1 digest "${batch}")
read_lua(probe probe)

ratewell_embed(ratewell_store ratewell::redis::batch_script "${batch}")
ratewell_embed(ratewell_store ratewell::redis::batch_script_sha1 "${digest}")
ratewell_embed(ratewell_store ratewell::redis::probe_script "${probe}")
