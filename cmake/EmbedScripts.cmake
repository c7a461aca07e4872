# cmake -DSCRIPTS=folder -DOUTPUT=file.cpp -P EmbedScripts.cmake
# Redis has no `require`, so each module becomes a function in a table ahead of batch.lua.

function(read_lua name variable)
  file(READ ${SCRIPTS}/${name}.lua text)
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

file(WRITE ${OUTPUT} "#include \"store/redis/scripts.hpp\"
namespace ratewell::redis {
const std::string_view batch_script = R\"lua(${batch})lua\";
const std::string_view batch_script_sha1 = \"${digest}\";
const std::string_view probe_script = R\"lua(${probe})lua\";
}
")
